"""The commands of the three guides, as they are written, apart from addresses."""

import re
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.operation.faults import free_address, plain_environment, started, wait_for

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["collator-guide", "store-guide", "testing-guide", "deploy", "operation"]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.rpartition(":")[2]))) == 0


def follow(page, folder, servers, written_address=None):
    """Run a page's commands one by one. Yields each one's output, and None once its server is up."""
    environment, address = plain_environment(), free_address()
    for line in "".join(blocks(page, "sh")).splitlines():
        line = line.replace(written_address, address) if written_address else line
        command, options = ["sh", "-c", f"exec {line}"], {"cwd": folder, "env": environment}
        if exported := re.fullmatch(r"export (\w+)=(\S+)", line):
            environment[exported[1]] = exported[2]
        elif line.split()[1] == "serve":
            wait_for(lambda: is_listening(address), servers.enter_context(started(command, **options)))
            yield None
        else:
            result = subprocess.run(command, capture_output=True, text=True, **options)
            assert result.returncode == 0, (line, result.stdout, result.stderr)
            yield result.stdout


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_two_operators_guides(crowd, tmp_path):
    for file in (crowd.logs, crowd.orders):
        shutil.copy(file, tmp_path)
    with ExitStack() as servers:
        collator = follow("collator-guide", tmp_path, servers, "collator.example.com:7443")
        assert None in collator  # which follows it as far as `serve`
        store = "".join(filter(None, follow("store-guide", tmp_path, servers, "127.0.0.1:8080")))
        rest = "".join(collator)
    assert all(sign in store for sign in ("Matched: 600 customers", '{"items":', "Erased from the model: 1."))
    assert all(sign in rest for sign in ("linking rate", "People erased: 1.", "Revoked Corner Shop"))


def test_the_test_writers_guide(tmp_path):
    (tmp_path / "test_shop.py").write_text("".join(blocks("testing-guide", "python")))
    [output] = follow("testing-guide", tmp_path, None)
    assert "1 passed" in output


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w-]+\.md)(?:#([\w-]+))?\)", (DOCS / f"{page}.md").read_text()):
        headings = re.findall(r"^#+ (.*)", (DOCS / target).read_text(), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
