"""Google Merchant feeds in XML (RSS or Atom), as a table like the same feed in TSV."""

from pathlib import Path
from xml.etree import ElementTree

import pyarrow

from shared.errors import InputError
from shared.tables.inputs import File, Frame
from store_agent.orders.catalog.sources import MERCHANT

_FIELDS = sorted({name for names in MERCHANT.columns.values() for name in names})
_NAMESPACES = ("", "{http://base.google.com/ns/1.0}", "{http://www.w3.org/2005/Atom}")


def read_feed(path: Path, alias: Path) -> Frame | None:
    """None if the file is not XML. ElementTree fetches no outside entity, and Expat limits expansion."""
    if not path.is_file():
        return None
    file = File.at(path, alias)
    if not file.head(256).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \r\n\t").startswith(b"<"):
        return None
    columns: dict[str, list[str | None]] = {name: [] for name in _FIELDS}
    try:
        with file.open() as (content, _):
            for _event, entry in ElementTree.iterparse(content):
                if entry.tag.rpartition("}")[2] in ("item", "entry"):
                    for name, cells in columns.items():
                        cells.append(_field(entry, name))
                    entry.clear()
    except ElementTree.ParseError, ValueError, LookupError:
        raise InputError("It is not well-formed XML. Export the feed again.") from None
    table: Frame = pyarrow.table(columns, pyarrow.schema(dict.fromkeys(_FIELDS, pyarrow.string())))
    return table


def _field(entry: ElementTree.Element, name: str) -> str | None:
    found = (child for namespace in _NAMESPACES for child in entry.findall(namespace + name))
    return next((child.text or child.get("href") for child in found), None)
