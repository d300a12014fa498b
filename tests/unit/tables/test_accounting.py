import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.errors import InputError
from tests.unit.tables.samples import read
from tests.unit.tables.test_formats import SAME


def first_lines(tally):
    return {reason: int(place.split()[-1]) for reason, place in tally.first.items()}


def test_line_numbers_count_titles_blank_lines_and_quoted_line_breaks(space, save):
    regular = 'Title\n\nwho,what\na,"two\nlines"\n\n,b\n'
    assert first_lines(read(space, save(regular))[1]) == {"nobody": 7}
    rows, tally = read(space, save(regular + 'c,d,e\nf,"open\ng,h\n'))
    assert rows[-1] == ("g", "h")
    assert (tally.read, tally.skipped) == (5, {"nobody": 1, "malformed row": 2})
    assert first_lines(tally) == {"nobody": 7, "malformed row": 8}


@pytest.mark.parametrize("blank_lines", [0, 2])
def test_line_numbers_far_down(space, save, blank_lines):
    _, tally = read(space, save("who,what\n" + "\n" * blank_lines + "a,b\n" * 60_000 + ",b"))
    assert first_lines(tally) == {"nobody": 60_002 + blank_lines}


@pytest.mark.parametrize("row", ["a,b\n", '"a","b,""c"""\r\n', 'a,"b\nc"\n'])
def test_a_long_file_with_a_few_odd_rows(space, save, row):
    run = row * 20_000
    rows, tally = read(space, save(f"who,what\n{run}x,y,z\n{run}who,what\n{run},\n{run},b\n{run}"))
    lines = run.count("\n")
    assert (len(rows), len(set(rows))) == (100_001, 2)
    assert first_lines(tally) == {"malformed row": lines + 2, "nobody": 4 * lines + 5}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("broken", ["", "{"])
def test_line_numbers_in_json(space, save, ending, broken):
    lines = ["", "", '{"who": "a", "what": "b"}', broken, "", '{"what": "b"}']
    assert first_lines(read(space, save(ending.join(lines)))[1])["nobody"] == 6


@pytest.mark.parametrize("good", ['{"who": "a", "what": "b"}', "1700000000.1 a b"])
def test_broken_lines_of_a_log(space, save, good):
    rows, tally = read(space, save(f"{good}\n\n{good[:12]}\n{good}\n[1]\n{good}\n"))
    assert (rows, tally.skipped) == ([("a", "b")] * 3, {"malformed row": 2})
    assert first_lines(tally) == {"malformed row": 3}


def test_stray_bytes_in_a_utf8_file_cost_one_row(space, save):
    rows, tally = read(space, save(("who,what\n" + "é,b\n" * 20_000).encode() + b"a,\xff\nz,z\n"))
    assert (rows[0], rows[-1]) == (("é", "b"), ("z", "z"))
    assert first_lines(tally) == {"not in the file's encoding": 20_002}


def test_quotes_are_text_in_a_query_log(space, save):
    rows, _ = read(space, save('who\twhat\trank\n1\t"red\n2\tshoes"\t3\n3\t"a" b\n'))
    assert rows == [("1", '"red'), ("2", 'shoes"'), ("3", '"a" b')]
    for resaved in ('who,what,rank\n1,"a, b"\n', '"who"\t"what"\t"rank"\n"1"\t"a, b"\t""\n'):
        assert read(space, save(resaved))[0] == [("1", "a, b")]


def test_an_empty_file_has_no_rows(space, save):
    assert [read(space, save(content))[1].read for content in ("", "\n", "who,what")] == [0, 0, 0]


CELLS = st.text(st.sampled_from("ab ,;\t\"'\n\\é犯#"), max_size=6).map(lambda text: f"x{text}") | st.just("")


@pytest.mark.fuzz
@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS).filter(any), max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_is_read_back(space, save, rows, delimiter, ending, encoding, quoting):
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows([("who", "note", "what"), *rows])
    found, tally = read(space, save(text.getvalue().encode(encoding)))
    assert found == [(who or None, what or None) for who, _, what in rows]
    assert tally.read == len(rows)


@pytest.mark.fuzz
@given(
    st.lists(
        st.sampled_from(["a", "b", "a,b,c\n", ",", ",", '"', '""', "\n", "\n", "\r\n", " ", "\0"]),
        max_size=14,
    )
)
def test_duckdb_and_the_mended_copy_agree(space, save, pieces):
    text = "who,what,note\n" + "".join(pieces)
    direct, copied = (
        read(space, save(text.encode(encoding)), encoding=encoding) for encoding in ("utf-8", "utf-16")
    )

    def trimmed(rows):
        return [tuple((cell or "").replace("\r\n", "\n").strip() for cell in row) for row in rows]

    assert trimmed(direct[0]) == trimmed(copied[0])
    assert direct[1].read == copied[1].read


@pytest.mark.fuzz
@given(st.sampled_from(list(SAME.values())), st.integers(0, 999), st.integers(0, 4), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(space, save, content, where, removed, added):
    content = content.encode() if isinstance(content, str) else content
    where %= len(content)
    try:
        rows, tally = read(space, save(content[:where] + added + content[where + removed :]))
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert tally.read >= len(rows)
