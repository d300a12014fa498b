"""How large a table may be. There is no limit on rows."""

MAX_LINE = 2_000_000
"""Bytes of UTF-8 in one row, with any line breaks inside its quotes."""

TOO_LONG = f"One of its rows is longer than {MAX_LINE:,} bytes. Mend or remove it."

MAX_COLUMNS = 2_000

MAX_TITLE_ROWS = 50
"""How far down a header is looked for."""

MAX_OPEN_QUOTES = 100
"""Quotes that are never closed. Each one means reading the lines after it twice."""

MAX_NESTING = 4
"""How deep inside JSON objects or Parquet structs a column is looked for."""

MAX_WORKBOOK_BYTES = 500_000_000
"""An xlsx file once unpacked, since it is read into memory whole."""

MAX_SHEET_CELLS = 50_000_000

SPARE_CELLS, CELLS_PER_FILLED = 500_000, 20
"""A sheet may span the first number of cells, and the second for each cell that is filled."""

SAMPLE_ROWS = 1_000
"""How many rows show what a column holds."""

SAMPLE_BYTES = 65_536
"""How much of a file shows its encoding."""
