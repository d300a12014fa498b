"""What keeps the code easy to find one's way in, and the import paths that users rely on."""

import ast
import graphlib
import pkgutil
import pydoc
import subprocess
import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ("collator_service", "shared", "store_agent")
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text()
    for package in PACKAGES
    for path in (ROOT / package).rglob("*.py")
    if "_pb2" not in path.name
}
MAX_MODULES = 14
RELEASED = {
    "collator_service": "Collator LinkOptions LogOptions Matching Release SidelightError Terms",
    "collator_service.methods.training": "train ExactSide CohortSide",
    "shared.factorization": "Block Cells factorize fit probability",
    "shared.harness": "CommandError Pair pair write_sample",
    "shared.recipe.options": "TrainOptions",
    "shared.recipe.training": "train_alone",
    "store_agent": "Agent EvaluationOptions Filters Matrix Model OrderOptions Orders RefusedError "
    "SearchOptions SidelightError TrainOptions erase_customers explain export_factors export_implicit "
    "inspect load_model read_orders recommend recommend_all rerank serve similar_items",
    "store_agent.evaluation.options": "EvaluationOptions",
    "store_agent.evaluation.page": "save",
    "store_agent.http.app": "create_app",
    "store_agent.orders.inspection": "inspect",
    "store_agent.orders.matrix": "Matrix",
    "store_agent.orders.options": "OrderOptions",
    "store_agent.orders.reading": "read_orders",
}


def cycle_between_folders(sources):
    """A ring of imports among the modules and subfolders of one folder, if there is one."""
    needs = defaultdict(set)
    for module, source in sources.items():
        for node in ast.walk(ast.parse(source)):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                named = f"{node.module}.{alias.name}"
                target = named if named in sources or f"{named}.__init__" in sources else node.module
                here, there = module.split("."), target.split(".")
                depth = next((n for n, (a, b) in enumerate(zip(here, there, strict=False), 1) if a != b), 0)
                if depth and there[0] in PACKAGES:
                    needs[".".join(here[:depth])].add(".".join(there[:depth]))
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def undocumented(body, prefix=""):
    for node in body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) and node.name[0] != "_":
            if not ast.get_docstring(node):
                yield prefix + node.name
            if isinstance(node, ast.ClassDef):
                yield from undocumented(node.body, f"{prefix}{node.name}.")


def test_imports_between_folders_run_one_way():
    assert cycle_between_folders(SOURCES) is None


def test_a_planted_upward_import_is_caught():
    assert cycle_between_folders(SOURCES | {"store_agent.model.x": "from store_agent.http import app"})


def test_no_folder_is_a_heap():
    folders = {module.rpartition(".")[0] for module in SOURCES}
    sizes = {f: sum(not m.ispkg for m in pkgutil.iter_modules([ROOT / f.replace(".", "/")])) for f in folders}
    assert {folder: size for folder, size in sizes.items() if size > MAX_MODULES} == {}


def test_every_public_name_has_a_docstring():
    trees = {module: ast.parse(source) for module, source in SOURCES.items()}
    assert [name for module, tree in trees.items() for name in undocumented(tree.body, f"{module}.")] == []


@pytest.mark.parametrize("module", RELEASED)
def test_the_released_import_paths_work(module):
    assert [name for name in RELEASED[module].split() if not hasattr(import_module(module), name)] == []


@pytest.mark.parametrize("package", ["collator_service", "store_agent"])
def test_dir_and_help_show_the_api(package):
    module = import_module(package)
    assert set(RELEASED[package].split()) <= set(dir(module))
    assert all(callable(getattr(module, name)) for name in dir(module))  # no submodule hides a function
    assert "class SidelightError" in pydoc.plain(pydoc.render_doc(module))


@pytest.mark.parametrize("package", ["collator_service", "store_agent"])
@pytest.mark.parametrize("own", ["shared.py", "shared/__init__.py"])
def test_a_projects_own_shared_package_is_named_as_the_cause(package, own, tmp_path):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).touch()
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(ROOT)!r}); import {package}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("ImportError: Another package named `shared` hides")
