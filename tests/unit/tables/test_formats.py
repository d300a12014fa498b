import gzip
import io
import os
import threading
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shared.errors import InputError, LimitError
from shared.tables.inputs import expand
from shared.tables.limits import MAX_COLUMNS, MAX_LINE
from shared.tables.reading import open_table
from shared.tables.workspace import workspace
from tests.unit.tables.samples import SOURCES, read, write_workbook

CLEAN = "who,what\nzoë,007\nbo,NA\n"
ROWS = [("zoë", "007"), ("bo", "NA")]
DATA = {"who": ["zoë", "bo"], "what": ["007", "NA"]}
JSON = '{"who": "zoë", "what": "007"}\n{"what": "NA", "who": "bo"}\n'


def parquet(columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


SAME = {
    "clean": CLEAN,
    **{f"delimiter {d!r}": CLEAN.replace(",", d) for d in "\t;|"},
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "utf-16-be": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1),
    "no last line end": CLEAN.strip(),
    "header case": CLEAN.replace("who,what", " WHO , What "),
    "title": 'sep=;\nReport;;\n"two\nlines"\n\n' + CLEAN.replace(",", ";"),
    "empty rows": "who,what\n,\nzoë,007\n\n  \nbo,NA\n,\n",
    "joined exports": "who,what\nzoë,007\n\ufeffwho,what\nbo,NA\n",
    "quoted": '"who","what"\n"zoë","007"\n"bo","NA"\n',
    "short rows": "who,what,note\nzoë,007\nbo,NA,x\n",
    "trailing delimiters": "who,what\nzoë,007,\nbo,NA,,\n",
    "json": JSON,
    "json from Windows": f"{JSON}\n".replace("\n", "\r\n").encode("utf-16"),
    "json with a mark": JSON.encode("utf-8-sig"),
    "nested json": "".join(f'{{"event": {line}}}\n' for line in JSON.splitlines()),
    "spaced": "1700000000.123    zoë 007\n\n1700000001.000 bo   NA more\n",
    "parquet": parquet(DATA),
    "nested parquet": parquet({"event": pa.table(DATA).to_pylist()}),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_rows(space, save, name, pack):
    content = SAME[name].encode() if isinstance(SAME[name], str) else SAME[name]
    rows, tally = read(space, save(pack(content)))
    assert (rows, tally.skipped) == (ROWS, {})


@pytest.mark.parametrize(
    "frame", [pd.DataFrame(DATA), pd.DataFrame(DATA).set_index("who"), pl.DataFrame(DATA), pa.table(DATA)]
)
def test_tables_in_memory(space, frame):
    assert read(space, frame)[0] == ROWS


def test_typed_cells_become_the_text_that_a_person_would_write(space):
    assert read(space, pd.DataFrame({"who": [17850.0, None, 1.5], "what": [7, "007", None]}))[0] == [
        ("17850", "7"),
        (None, "007"),
        ("1.5", None),
    ]
    assert read(space, pa.table({"who": [Decimal("12.00")], "what": [2.0**60]}))[0] == [
        ("12", "1.15292150460684698E+18")
    ]


def test_workbooks(space, tmp_path):
    rows = [["Report"], [], ["Who", "What"], ["zoë", "007"], [], ["", "x"], [17850, 1234567890123450000]]
    path = write_workbook(tmp_path / "a.xlsx", {"Notes": [["none"]], "Empty": [], "Data": rows})
    found, tally = read(space, path)
    assert found == [("zoë", "007"), (None, "x"), ("17850", "1.23456789012345E+18")]
    assert tally.first == {"nobody": f"{path} row 6"}
    write_workbook(path, {"A": rows, "B": [["who", "what"], ["bo", "12345678901234567890"]]})
    with pytest.raises(InputError, match=r"A, B.*--sheet"):
        read(space, path)
    assert read(space, path, sheet="B")[0] == [("bo", "12345678901234567890")]


@pytest.mark.parametrize("word", ["犯焙槛氮犯", "\u22126", "Café"])
def test_utf8_is_never_taken_for_windows_1252(space, save, word):
    assert read(space, save(f"who,what\na,{word}\n"))[0] == [("a", word)]


def test_windows_1252_that_starts_late_and_a_named_encoding(space, save):
    assert read(space, save(("who,what\n" + "a,b\n" * 30_000 + "zoë,€\n").encode("cp1252")))[0][-1] == (
        "zoë",
        "€",
    )
    assert read(space, save("who,what\nЮля,1\n".encode("cp1251")), encoding="cp1251")[0] == [("Юля", "1")]


def test_a_regular_file_is_read_in_place_and_copies_are_private_and_removed(save):
    with workspace() as space:
        for content, copies in [(CLEAN, 0), (gzip.compress(JSON.encode()), 0), (SAME["short rows"], 1)]:
            with open_table(space, save(content), SOURCES) as table:
                table.arrow(lambda rows: f"FROM {rows}")
                assert sum(not path.is_symlink() for path in space.folder.iterdir()) == copies
        assert space.folder.stat().st_mode & 0o777 == 0o700
        assert not any(space.folder.iterdir())
    assert not space.folder.exists()


def test_names_stay_text(space, save):
    save("who,what\nother,file\n", "a1'.csv")
    name = "x\"'); DROP TABLE t; --"
    assert read(space, save(CLEAN, "a[1]'*.csv"))[0] == ROWS
    for given in (
        pa.table({name: DATA["who"], "what": DATA["what"]}),
        save(JSON.replace("who", name.replace('"', '\\"'))),
    ):
        assert read(space, given, named={"who": name})[0] == ROWS


@pytest.mark.parametrize(
    "cells", [[object(), 1], [{"a": 1}, {"a": "x"}], [2**70, 1], [1j, 2j], pd.array([1, 2], "float16")]
)
def test_a_column_that_is_not_needed_may_hold_anything(space, cells):
    other = pd.DataFrame({"other": cells})
    assert read(space, pd.concat([other, pd.DataFrame(DATA), other], axis=1))[0] == ROWS


def test_pandas_types_that_arrow_lacks_are_read_as_they_print(space):
    frame = pd.DataFrame({"who": [2**70], "what": pd.period_range("2024-01-01", periods=1)})
    assert read(space, frame)[0] == [(str(2**70), "2024-01-01")]
    for useless in (pd.Series([1]), pd.DataFrame()):
        with pytest.raises(InputError, match="column"):
            read(space, useless)


def test_a_pipe(space, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()]).start()
    assert read(space, pipe)[0] == ROWS


def test_a_folder_gives_each_table_once(tmp_path):
    (tmp_path / "b").mkdir()
    for name in ("b/2.csv", "1.csv", ".hidden", "~$1.xlsx", "README.txt", "_SUCCESS"):
        (tmp_path / name).touch()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert expand([tmp_path, str(tmp_path / "1.csv")]) == [tmp_path / "1.csv", tmp_path / "b/2.csv"]
    assert expand(tmp_path.glob("1.*")) == expand(tmp_path, [tmp_path / "b/2.csv"]) == [tmp_path / "1.csv"]
    with pytest.raises(InputError, match="does not exist"):
        expand(tmp_path / "c")


REFUSALS = {
    "among: Kunde, Artikel.*--who-column and --what-column": "Kunde;Artikel\nsecret;1\n",
    "'who' or 'Person'.*--who-column": "who,Person,what\nsecret,b,c\n",
    "No row of column names": "secret@example.com,b\nsecret@example.org,c\n",
    "single quotes": "'who','what'\n'secret','b'\n",
    "damaged or cut short": parquet(DATA)[:-20],
    "zip archive or a damaged workbook": b"PK\x03\x04secret",
    "old or password-protected": b"\xd0\xcf\x11\xe0secret",
    "--encoding": CLEAN.encode("utf-16-le"),
    "JSON Lines": '[\n{"who": "secret", "what": 1}\n]',
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause_but_no_cell(space, save, cause):
    with pytest.raises(InputError, match=rf"table\.csv.*{cause}") as caught:
        read(space, save(REFUSALS[cause]))
    assert "secret" not in str(caught.value)


def test_a_wrongly_named_column(space, save):
    with pytest.raises(InputError, match=r"no column 'buyer', only: who, what\. Correct --who-column"):
        read(space, save(CLEAN), named={"who": "buyer"})


def test_limits(space, save, tmp_path):
    far_corner = write_workbook(tmp_path / "a.xlsx", {"A": {"A1": "who", "B1": "what", "XFD1048576": 1}})
    with pytest.raises(LimitError, match="cells"):
        read(space, far_corner)
    with pytest.raises(LimitError, match="column Z and row 1,000,000"):
        read(space, write_workbook(far_corner, {"A": {"A1": "who", "B1": "what", "Z1000000": 1}}))
    for content in ("a,b\n" * 99 + "a," + "b" * 2 * MAX_LINE, "a," + "犯" * (MAX_LINE // 2), 'a,"b\n' * 500):
        with pytest.raises(LimitError, match=r"longer than|never closed"):
            read(space, save(CLEAN + content))
    with pytest.raises(LimitError, match="columns"):
        read(space, save("who,what" + ",x" * MAX_COLUMNS))


def test_a_long_statement_reports_progress_and_stops_when_told(space):
    seen = []

    def progress(stage, done):
        seen.append(done)
        if len(seen) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        space.run("SELECT max(hash(range)) FROM range(1000000000000)", progress)
    assert space.run("SELECT 1") == [(1,)]
