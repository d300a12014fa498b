from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.errors import InputError
from shared.tables import times
from shared.tables.dates import DateOrder, parse
from shared.tables.reading import open_table
from tests.unit.tables.samples import SOURCES

MOMENT = datetime(2025, 10, 17, 19, 50, 26, tzinfo=UTC)
SECONDS = int(MOMENT.timestamp())
SPELLINGS = [
    "2025-10-17 19:50:26",
    "2025-10-17T19:50:26Z",
    "2025-10-17 19:50:26.065000057",
    "2025-10-17 21:50:26 +0200",
    "2025-10-18T01:20:26.5+05:30",
    "2025-10-17T15:50:26-0400",
    "2025-10-17 19:50:26.123456 UTC",
    "2025-10-17 7:50:26 PM",
    "2025/10/17 19:50:26",
    "17.10.2025 19:50:26",
    "17/10/25 19:50:26",
    "10/17/2025 7:50:26 pm",
    "17-Oct-2025 19:50:26",
    "Oct 17, 2025, 7:50:26 PM",
    "17/Oct/2025:12:50:26 -0700",
    "Fri Oct 17 19:50:26 2025",
    "Fri, 17 Oct 2025 19:50:26 GMT",
    "20251017195026",
    f"{SECONDS}",
    f"{SECONDS}.789",
    f"{SECONDS}789",
    f"{SECONDS}789000",
    f"{SECONDS}789000000",
    f"{SECONDS + 11_644_473_600}789000",
    "2025-10-17 19:50:26.5 +0000 UTC",
    "2025-10-17 21:50:26 +0200 CEST",
]
RARE = [" October 17th, 2025 at 3:50:26 p.m. EDT ", "45947.82668981", f"{SECONDS / 1e9}E+12"]
RARE += [
    "2025-10-17 16:50:26.1 -0300 -03 m=+0.01",
    "17. Oktober 2025 19:50:26",
    "17 de outubro de 2025 19:50:26",
]


def seconds(space, cells, order=None, needed=True):
    frame = pa.table({"who": ["a"] * len(cells), "what": ["b"] * len(cells), "time": cells})
    with open_table(space, frame, SOURCES) as table:
        sql = times.seconds(table, "time", order, needed)
        return [value for (value,) in table.scan(lambda rows: f"SELECT {sql} FROM {rows}")]


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_common_spelling_is_read_inside_duckdb(space, text, monkeypatch):
    calls = []
    monkeypatch.setattr(times, "parse", lambda *arguments: calls.append(1) or parse(*arguments))
    assert seconds(space, [text] * 50 + [None]) == [SECONDS] * 50 + [None]
    assert len(calls) < 50


def test_spellings_may_be_mixed(space):
    cells = [text for text in SPELLINGS + RARE if not text.startswith("10/")]
    assert seconds(space, [*cells, "soon", "infinity", "2025-02-30"]) == [SECONDS] * len(cells) + [None] * 3


@pytest.mark.parametrize(
    "usual", ["2025-10-17 19:50:26", "17/10/25 19:50:26", "17.10.2025 19:50:26", f"{SECONDS}"]
)
def test_an_implausible_time_is_no_time(space, usual):
    defaults = ["0", "81", "-1", "1970-01-01 00:00:00", "01/01/70 00:00:00", "30.12.1899 00:00:00"]
    defaults += ["9999-12-31 00:00:00", "31.12.2999 00:00:00", "0001-01-01 00:00:00 +0000 UTC", "9999999999"]
    assert seconds(space, [usual] * 2_000 + defaults)[1_999:] == [SECONDS] + [None] * len(defaults)


def test_dates_in_a_column_without_a_role_are_found(space, save):
    with open_table(space, save("who,what,seen,count\na,b,2025-10-17,1700000000\n"), SOURCES) as table:
        assert times.unread_columns(table) == ["seen"]


def test_typed_times(space):
    local = MOMENT.astimezone(timezone(timedelta(hours=2)))
    for cell in (MOMENT.replace(tzinfo=None), local, SECONDS * 10**6, float(SECONDS)):
        assert seconds(space, [cell]) == [SECONDS]


def test_day_against_month(space):
    february, january = (int(datetime(2025, *day, tzinfo=UTC).timestamp()) for day in [(2, 1), (1, 2)])
    assert seconds(space, ["01/02/2025"] * 3_000 + ["13/02/2025"])[0] == february
    assert seconds(space, ["01/02/2025", "01/13/2025"])[0] == january
    assert seconds(space, ["01/02/2025"], DateOrder.MONTH_FIRST) == [january]
    assert seconds(space, ["01/02/2025 1:00 CET", "13/02/2025 1:00 CET"])[0] == february
    assert seconds(space, ["01/02/2025"], needed=False) == [None]
    for cells in (["01/02/2025"], ["13/02/2025", "02/13/2025"]):
        with pytest.raises(InputError, match="--date-order"):
            seconds(space, cells)


def test_a_column_without_times_matters_only_where_they_are_needed(space):
    assert seconds(space, ["spring"], needed=False) == [None]
    with pytest.raises(InputError, match="no times that can be read"):
        seconds(space, ["spring"])


@pytest.mark.fuzz
@given(
    st.sampled_from(SPELLINGS), st.integers(0, 40), st.integers(0, 2), st.text("0123459:-+ .TZpm", max_size=3)
)
def test_duckdb_reads_no_time_differently(space, usual, where, removed, added):
    odd = usual[:where] + added + usual[where + removed :]
    order = DateOrder.MONTH_FIRST if usual.startswith("10/") else DateOrder.DAY_FIRST
    found = seconds(space, [usual] * 2_000 + [odd], order, needed=False)[-1]
    assert parse(odd, order) in (found, None)
