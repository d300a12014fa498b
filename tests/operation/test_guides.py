"""The commands of the three guides, as they are written, apart from addresses."""

import csv
import json
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from shared.conditions import DAY, now
from shared.utc import format_utc
from tests.operation.faults import free_address, plain_environment, started, wait_for

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["collator-guide", "store-guide", "testing-guide", "deploy", "operation", "recommending", "http"]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.rpartition(":")[2]))) == 0


def has_caught_up(address, model):
    """Whether the server has loaded the model since the file last changed."""
    metrics = httpx.get(f"http://{address}/metrics", trust_env=False).text
    loaded = re.search(r"^sidelight_model_loaded_timestamp_seconds (\S+)", metrics, re.MULTILINE)
    return float(loaded[1]) >= model.stat().st_ctime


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
            if line.startswith("curl"):
                wait_for(lambda: has_caught_up(address, folder / "model.npz"))
            result = subprocess.run(command, capture_output=True, text=True, **options)
            assert result.returncode == 0, (line, result.stdout, result.stderr)
            yield result.stdout


def write_shop_files(crowd, folder):
    """The catalog and the later export that the store's guide reads."""
    titles = {row["item_id"]: row["title"] for row in read_csv(crowd.orders)}
    products = [f"{item},{title},{4 + at % 9}.95" for at, (item, title) in enumerate(titles.items())]
    (folder / "catalog.csv").write_text("\n".join(["item_id,title,price", *products]))
    later = [f"{who},BAKING-001,{format_utc(now() + DAY // 24)}" for who in crowd.customers[::3]]
    (folder / "later-orders.csv").write_text("\n".join(["customer_id,item_id,timestamp", *later]))


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def check_recipes(outputs, folder):
    home, again, trending, new, similar, with_it, cart, in_arm = (
        json.loads(output) for output in outputs if output.startswith('{"items":')
    )
    assert home["items"][0]["item"] == "CHESS-003"
    assert all(answer["items"] for answer in (again, trending, new, with_it, cart))
    assert similar["items"][0]["title"].startswith("Baking")
    assert all(item["price"] <= 10 for item in cart["items"])
    assert (home["arm"], in_arm["arm"] in ("joined", "alone", "best-sellers")) == (None, True)
    first, second = read_csv(folder / "week1.csv"), read_csv(folder / "week2.csv")
    assert [row["item_id_1"] for row in first] == ["CHESS-003"] * 200
    for rows in zip(first, second, strict=True):
        assert len({row[f"item_id_{rank}"] for row in rows for rank in range(1, 5)}) == 8


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_two_operators_guides(crowd, tmp_path):
    for file in (crowd.logs, crowd.orders):
        shutil.copy(file, tmp_path)
    write_shop_files(crowd, tmp_path)
    with ExitStack() as servers:
        collator = follow("collator-guide", tmp_path, servers, "collator.example.com:7443")
        assert None in collator  # which follows it as far as `serve`
        outputs = list(filter(None, follow("store-guide", tmp_path, servers, "127.0.0.1:8080")))
        rest = "".join(collator)
    check_recipes(outputs, tmp_path)
    store = "".join(outputs)
    for sign in ("Matched: 600 customers", "Per customer", "Erased from the model: 1."):
        assert sign in store
    for sign in ("linking rate", "People erased: 1.", "Revoked Corner Shop"):
        assert sign in rest


def test_the_test_writers_guide(tmp_path):
    (tmp_path / "test_shop.py").write_text("".join(blocks("testing-guide", "python")))
    [output] = follow("testing-guide", tmp_path, None)
    assert "1 passed" in output


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w-]+\.md)(?:#([\w-]+))?\)", (DOCS / f"{page}.md").read_text()):
        headings = re.findall(r"^#+ (.*)", (DOCS / target).read_text(), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
