"""Kinds of export described as data, and how a header is matched to one."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from shared.errors import InputError, LimitError
from shared.tables.limits import MAX_COLUMNS, SAMPLE_ROWS

_LOOKS_LIKE_A_NAME = re.compile(r"(?!.*\d{3})[^\W\d][\w ()#/?%:&'\u2019-]{0,60}")
_SHOWN_COLUMNS = 40
_SAMPLED_CHARACTERS = 100


@dataclass(frozen=True)
class Headerless:
    """Lines without a header, whose cells stand between runs of spaces."""

    pattern: str
    """Matches the start of a line; both Python's `re` and RE2 must accept it."""
    names: tuple[str, ...]


@dataclass(frozen=True)
class Source:
    """One kind of export, and the names under which it keeps each role, such as "customer"."""

    name: str
    columns: Mapping[str, tuple[str, ...]]
    """For each role, the names that its column may have, best first. `event.url` is a nested field."""
    needs: tuple[tuple[str, ...], ...] = ()
    """At least one role of each group must be found."""
    marks: tuple[str, ...] = ()
    """Columns by which this source is known."""
    strict: tuple[str, ...] = ()
    """Roles for which two candidate columns are a question for the operator."""
    sparse: tuple[str, ...] = ()
    """Roles that few rows have. In JSON they are looked for under all their names, others under the first."""
    shared: tuple[str, ...] = ()
    """Roles that keep their column even if the operator names it for another role."""
    short_rows: bool = False
    """Rows usually leave out their last cells. Such rows are read from any source, but more slowly."""
    quoted: bool = True
    """False where a quotation mark between tabs is ordinary text."""
    headerless: Headerless | None = None
    refusal: str = ""
    """Why this export cannot be used, and which one to take instead."""


class Sample:
    """The first rows under a header, read only if they are asked for."""

    def __init__(self, rows: Callable[[], Iterable[Sequence[str | None]]] = list) -> None:
        self._read = rows

    @functools.cached_property
    def _rows(self) -> list[list[str]]:
        rows = itertools.islice(self._read(), SAMPLE_ROWS)
        return [[(cell or "")[:_SAMPLED_CHARACTERS] for cell in row] for row in rows if any(row)]

    def of(self, position: int) -> list[str]:
        """One column's cells, with '' for an empty one. Empty rows are left out."""
        return [row[position].strip() if position < len(row) else "" for row in self._rows]


@dataclass(frozen=True)
class Match:
    """The source that a header fits."""

    source: Source
    header: Sequence[str]
    positions: Mapping[str, int]
    """Where in the header each role was found."""
    sample: Sample = field(default_factory=Sample)
    notes: tuple[str, ...] = ()
    """What the operator should know of how the columns were understood."""


@dataclass(frozen=True)
class Expected:
    """What a caller can read: the first source that fits wins, and `named` columns override any."""

    sources: Sequence[Source]
    named: Mapping[str, str | None] = field(default_factory=dict)
    flag: str = "--{}-column"
    """The option that names a role's column; '' if there is none."""
    ignored: Sequence[str] = ()
    """Columns that get no role."""
    confirm: Callable[[Match], Match] = lambda match: match
    """Corrects the roles that names suggested, by the values in `Match.sample`."""

    @functools.cached_property
    def chosen(self) -> dict[str, str]:
        """The columns that the operator named, by role."""
        return {role: name for role, name in self.named.items() if name}

    @property
    def general(self) -> Source:
        """The source that asks least of a file."""
        return [source for source in self.sources if not source.headerless and not source.refusal][-1]

    def match(self, header: Sequence[str]) -> Match | None:
        """The first source that fits this row of column names, if any does."""
        if len(header) > MAX_COLUMNS:
            raise LimitError(f"It has more than {MAX_COLUMNS:,} columns. Export fewer.")
        columns, fits = {*map(plain, header)}, []
        for source in self.sources:
            if source.headerless and tuple(header) != source.headerless.names:
                continue
            found = self._candidates(source, header)
            if {*map(plain, source.marks)} <= columns and not self._missing(source, found):
                fits.append((source, found))
        if not fits:
            return None
        source, found = fits[0]
        if self.chosen and not source.marks and not source.headerless:
            # Named columns fit any source, so take the one that knows most of the others.
            source, found = max(fits, key=lambda fit: len(fit[1]))
        if source.refusal:
            raise InputError(source.refusal)
        self._check_unambiguous(source, header, found)
        return Match(source, header, {role: positions[0] for role, positions in found.items()})

    def confirmed(self, match: Match, rows: Callable[[], Iterable[Sequence[str | None]]]) -> Match:
        """The match once the `rows` under its header have been looked at."""
        ignored = {*map(plain, self.ignored)}
        header = ["" if plain(name) in ignored else name for name in match.header]
        return replace(self.confirm(replace(match, header=header, sample=Sample(rows))), header=match.header)

    def require(self, header: Sequence[str]) -> Match:
        """`match`, for a file whose header is not in doubt."""
        if not (match := self.match(header)):
            raise self.mismatch([header])
        return match

    def mismatch(self, headers: Iterable[Sequence[str]]) -> InputError:
        """Why none of these rows is a header. Cells that may be people's data are not shown."""
        known = {
            plain(name) for source in self.sources for names in source.columns.values() for name in names
        }
        known |= {*map(plain, self.chosen.values())}
        rows = ([cell.strip() for cell in header if cell.strip()] for header in headers)
        header = max(rows, key=lambda row: (len(known & {*map(plain, row)}), len(row)), default=[])
        shown = [cell for cell in header if _LOOKS_LIKE_A_NAME.fullmatch(cell) or plain(cell) in known]
        if not header or (len(shown) < len(header) and not known & {*map(plain, header)}):
            return InputError(
                "No row of column names was found. Add one, or check that it is the right file."
            )
        shown = shown[:_SHOWN_COLUMNS]
        listed = ", ".join([*shown, "..."] if len(header) > len(shown) else shown)
        general = self.general
        missing = self._missing(general, self._candidates(general, header))
        if absent := [group[0] for group in missing if group[0] in self.chosen]:
            return InputError(
                f"It has no column '{self.chosen[absent[0]]}', only: {listed}. "
                f"Correct {self.flag.format(absent[0])}."
            )
        wanted = " and no ".join(f"{' or '.join(group)} column" for group in missing) or "usable column"
        advice = self._advice([group[0] for group in missing], general)
        return InputError(f"No {wanted} was found among: {listed}. {advice}")

    def _candidates(self, source: Source, header: Sequence[str]) -> dict[str, list[int]]:
        by_name: dict[str, list[int]] = {}
        for position, cell in enumerate(header):
            by_name.setdefault(plain(cell), []).append(position)
        ignored = {*map(plain, self.ignored)}
        taken = ignored | {*map(plain, self.chosen.values())}
        found = {}
        for role, names in source.columns.items():
            barred = ignored if role in source.shared else taken
            free = [name for name in dict.fromkeys(map(plain, names)) if name not in barred]
            found[role] = [position for name in free for position in by_name.get(name, [])]
        for role, name in self.chosen.items():
            exact = [position for position, cell in enumerate(header) if cell.strip() == name]
            found[role] = (exact or by_name.get(plain(name), []))[:1]
        return {role: positions for role, positions in found.items() if positions}

    def _missing(self, source: Source, found: Mapping[str, list[int]]) -> list[tuple[str, ...]]:
        groups = [*((role,) for role in self.chosen), *source.needs]
        return [group for group in groups if not any(role in found for role in group)]

    def _check_unambiguous(
        self, source: Source, header: Sequence[str], found: Mapping[str, list[int]]
    ) -> None:
        if unclear := [role for role in source.strict if len(found.get(role, ())) > 1]:
            choices = (
                f"the {r} could be {' or '.join(repr(header[p].strip()) for p in found[r])}" for r in unclear
            )
            raise InputError(f"Of its columns, {', and '.join(choices)}. {self._advice(unclear, source)}")

    def _advice(self, roles: Sequence[str], source: Source) -> str:
        if self.flag:
            return f"Name the right one with {' and '.join(map(self.flag.format, roles))}."
        names = " and one called ".join(source.columns[role][0] for role in roles)
        return f"Give it just one such column, called {names}."


@functools.lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column's name without case, accents, spaces or punctuation."""
    return re.sub(r"[^\w#]|_", "", unicodedata.normalize("NFKD", name.casefold()))
