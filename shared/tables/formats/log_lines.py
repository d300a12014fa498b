"""Takes off what log writers put around a table: syslog's prefix, and the directives of W3C and Zeek logs.

The result is a copy in which every row is still on its own line number.
"""

import itertools
import re
from collections.abc import Callable, Iterator

from shared.errors import InputError
from shared.tables.formats.text import Text
from shared.tables.limits import MAX_TITLE_ROWS

_SYSLOG = re.compile(
    r"""^(?: <\d{1,3}>1 (?:[ ]\S+){5} [ ] (?: - | (?:\[[^]\n]*\])+ ) [ ]            # RFC 5424
          | (?: <\d{1,3}> )?                                                       # RFC 3164
            (?: [A-Z][a-z]{2} [ ]{1,2} \d{1,2} [ ] [\d:.]{8,15} | \d{4}-\d\d-\d\dT[\d:.]+ (?:Z|[+-][\d:]+)? )
            [ ] [\w.:-]+ [ ] (?: [\w./()\[\]-]+ : [ ] )?
        )""",
    re.VERBOSE | re.MULTILINE,
)
_FIELDS = re.compile(r"#fields:?[ \t]", re.IGNORECASE)
_DIRECTIVE = re.compile(r"^#.*", re.MULTILINE)
_QUOTED = re.compile(r'"(?<![^ \n]")([^"\n]*)"(?![^ \n])')


def unwrapped(text: Text, report: Callable[[float], None]) -> Text:
    """Return a log without its syslog prefixes, and as TSV if `#Fields` names its columns."""
    head = [line for line in itertools.islice(text.lines(), MAX_TITLE_ROWS) if line.strip()]
    has_prefix = bool(head and _SYSLOG.match(head[0]))
    has_fields = any(_FIELDS.match(_SYSLOG.sub("", line)) for line in head)
    if not (has_prefix or has_fields):
        return text
    blocks = text.judged_whole().blocks(report)
    if has_prefix:
        blocks = (_SYSLOG.sub("", block) for block in blocks)
    if has_fields:
        blocks = _as_tsv(blocks, has_tabs=any("\t" in line for line in head))
    return Text.written(text.file.path.with_suffix(".unwrapped"), blocks)


def _as_tsv(blocks: Iterator[str], has_tabs: bool) -> Iterator[str]:
    header: list[str] = []

    def row(directive: re.Match[str]) -> str:
        """The first `#Fields` becomes the header, and any other directive an empty line."""
        if not _FIELDS.match(directive[0]) or (names := directive[0].split()[1:]) == header:
            return ""
        if header:
            raise InputError("Its #Fields change part of the way down. Split the file there.")
        header.extend(names)
        return "\t".join(names)

    for block in blocks:
        if "#" in block:
            block = _DIRECTIVE.sub(row, block)
        yield block if has_tabs else _spaces_to_tabs(block)


def _spaces_to_tabs(block: str) -> str:
    """Spaces inside a quoted cell stay, and its quotes go."""
    pieces = _QUOTED.split(block.replace("\0", ""))
    unquoted = re.sub("  +", " ", "\0".join(pieces[::2])).replace(" \n", "\n")
    pieces[::2] = unquoted.replace(" ", "\t").split("\0")
    return "".join(pieces)
