"""RHEL 9 has SQLite 3.34. The suite runs on a newer one, so this looks for the syntax that came later."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOO_NEW = re.compile(
    r"ON CONFLICT DO UPDATE|\bRETURNING\b|\) *STRICT\b|DROP COLUMN|MATERIALIZED|unixepoch|->>"
    r"|(RIGHT|FULL) JOIN|IS (NOT )?DISTINCT FROM"
)


def test_no_module_that_uses_sqlite_needs_a_newer_one():
    files = [
        path for name in ("collator_service", "shared", "store_agent") for path in (ROOT / name).rglob("*.py")
    ]
    users = {path.relative_to(ROOT): text for path in files if "sqlite" in (text := path.read_text())}
    assert len(users) > 10 and TOO_NEW.search("DELETE FROM held RETURNING cohort")
    assert {name: found[0] for name, text in users.items() if (found := TOO_NEW.search(text))} == {}
