"""A small kind of table, and ways to read and write it."""

import zipfile
from xml.sax.saxutils import escape

from shared.tables.reading import open_table
from shared.tables.sources import Headerless, Source
from shared.tables.tally import Tally

COLUMNS = {"who": ("who", "person", "event.who"), "what": ("what", "event.what"), "time": ("time",)}
SOURCES = [
    Source("spaced", COLUMNS, headerless=Headerless(r"\d+\.\d+ +\S+ +\S", ("time", "who", "what"))),
    Source("queries", COLUMNS, marks=("rank",), short_rows=True, quoted=False),
    Source("plain", COLUMNS, needs=(("who",), ("what",)), strict=("who",)),
]


def read(space, given, **options):
    """The pairs of who and what, and a tally in which a row without `who` is skipped."""
    with open_table(space, given, SOURCES, **options) as table:
        rows = table.scan(lambda rows: f"SELECT who, what FROM {rows}")
        nobody = sum(who is None for who, _ in rows)
        first = {"nobody": next((record for record, (who, _) in enumerate(rows) if who is None), None)}
        tally = Tally()
        tally.add(table, used=len(rows) - nobody, skipped={"nobody": nobody}, first=first)
        return rows, tally


def write_workbook(path, sheets):
    """`sheets` maps a name to rows of text and numbers, or to cells by their address."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    related = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def relationships(*targets):
        listed = "".join(
            f'<Relationship Id="r{n}" Type="{related}/{kind}" Target="{to}"/>'
            for n, (kind, to) in enumerate(targets)
        )
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{listed}</Relationships>'

    def cell(address, value):
        if isinstance(value, str):
            return f'<c r="{address}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c r="{address}"><v>{value}</v></c>'

    with zipfile.ZipFile(path, "w") as book:
        names = "".join(
            f'<sheet name="{name}" sheetId="{n + 1}" r:id="r{n}"/>' for n, name in enumerate(sheets)
        )
        book.writestr("_rels/.rels", relationships(("officeDocument", "xl/workbook.xml")))
        book.writestr(
            "xl/workbook.xml", f'<workbook {main} xmlns:r="{related}"><sheets>{names}</sheets></workbook>'
        )
        parts = [f"worksheets/sheet{n}.xml" for n in range(len(sheets))]
        book.writestr("xl/_rels/workbook.xml.rels", relationships(*(("worksheet", part) for part in parts)))
        for part, cells in zip(parts, sheets.values(), strict=True):
            if isinstance(cells, list):
                cells = {f"{chr(65 + c)}{r}": v for r, row in enumerate(cells, 1) for c, v in enumerate(row)}
            data = "".join(f"<row>{cell(*entry)}</row>" for entry in cells.items())
            book.writestr(f"xl/{part}", f"<worksheet {main}><sheetData>{data}</sheetData></worksheet>")
    return path
