"""The design's import rules, and the few modules that may touch the wire or the test conditions."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FORBIDDEN = {
    "shared": ("store_agent", "collator_service"),
    "store_agent": ("collator_service", "shared.harness"),
    "collator_service": ("store_agent", "shared.harness"),
}


def sources(package):
    return {path.relative_to(ROOT).as_posix(): path.read_text() for path in (ROOT / package).rglob("*.py")}


def breaches(source, forbidden):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.append(node.value)  # a module named for a worker, or for a late import
    return [name for name in names if name.startswith(forbidden)]


def builds_messages(source):
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    return any(ast.unparse(call.func).startswith("pb.") and call.keywords for call in calls)


@pytest.mark.parametrize("package", FORBIDDEN)
def test_the_parties_import_only_what_is_shared(package):
    found = {path: breaches(source, FORBIDDEN[package]) for path, source in sources(package).items()}
    assert len(found) > 20
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "line",
    [
        "import collator_service",
        "def f():\n from collator_service.logs import store",
        "from shared import harness",
        "call('collator_service.gate:seal')",
    ],
)
def test_a_planted_import_is_caught(line):
    assert breaches(line, FORBIDDEN["store_agent"])


@pytest.mark.parametrize(
    ("package", "builder"),
    [
        ("collator_service", "collator_service/gate.py"),
        ("store_agent", "store_agent/partnership/outbound.py"),
    ],
)
def test_one_module_on_each_side_fills_in_messages(package, builder):
    assert [path for path, source in sources(package).items() if builds_messages(source)] == [builder]


def test_only_the_harness_and_its_workers_override_the_conditions():
    callers = {
        path
        for package in FORBIDDEN
        for path, source in sources(package).items()
        if "unsafe_override(" in source
    }
    assert callers == {
        "shared/conditions.py",
        "shared/harness/launch.py",
        "shared/parallel/worker.py",
        "collator_service/compute/cluster.py",
    }
