import gzip
import json

import pytest

from shared.errors import InputError
from tests.unit.tables.samples import read
from tests.unit.tables.test_formats import parquet

ROWS = [(f"secret{n}", f"i{n}") for n in range(12_000)]
CSV = "who,what\n" + "".join(f"{who},{what}\n" for who, what in ROWS)
CONTENTS = {
    "csv": CSV.encode(),
    "utf-16": CSV.encode("utf-16"),
    "json": "".join(json.dumps({"who": who, "what": what}) + "\n" for who, what in ROWS).encode(),
    "spaced": "".join(f"1700000000.1 {who} {what}\n" for who, what in ROWS).encode(),
    "parquet": parquet({"who": [who for who, _ in ROWS], "what": [what for _, what in ROWS]}),
}


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize("name", CONTENTS)
def test_a_gzip_file_is_read_whole_and_unaltered_or_refused(space, save, name):
    content = CONTENTS[name]
    # Level 0 stores the bytes as they are, so only the checksum can show a flipped bit.
    first, second = (gzip.compress(part, 0) for part in (content[:-1_001], content[-1_001:]))
    assert read(space, save(first + second))[0] == read(space, save(first + second + bytes(512)))[0] == ROWS
    for damaged in (
        flipped(first, len(first) - 100) + second,
        first + flipped(second, len(second) - 100),
        first + flipped(second, 0),
        first + second[:-8],
        first + second[:5],
        first[:-99],
    ):
        with pytest.raises(InputError, match="gzip data is damaged") as caught:
            read(space, save(damaged))
        assert "secret" not in str(caught.value)


@pytest.mark.parametrize("shape", ["%b,%b\n", '{"who": "%b", "what": "%b"}\n'])
def test_under_a_named_encoding_a_stray_byte_costs_one_row(space, save, shape):
    start = b"who,what\n" if shape[0] == "%" else b"\n"
    rows = [(b"a", b"\xe9"), ("zoë".encode(), b"b")]
    path = save(start + b"".join(shape.encode() % row for row in rows))
    found, tally = read(space, path, encoding="utf-8")
    assert (found, tally.skipped) == ([("zoë", "b")], {"not in the file's encoding": 1})


@pytest.mark.parametrize("cell", ["„Spaß“", "«\xa0café\xa0»", "NESCAFÉ® Größe"])
def test_windows_1252_may_look_like_utf8_in_part(space, save, cell):
    assert read(space, save(f"who,what\na,{cell}\n".encode("cp1252")))[0] == [("a", cell)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "utf-16-le"])
@pytest.mark.parametrize("shift", ["", "x"])
def test_the_sample_may_end_inside_a_character(space, save, encoding, shift):
    text = f"\ufeffwho,what\na,b{shift}\n" + f"{'😀' * 999},b\n" * 20
    assert read(space, save(text.encode(encoding)))[0][-1] == ("😀" * 999, "b")
