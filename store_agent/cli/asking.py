"""What the commands that read a model have in common: their flags, and how they print items."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shared.console import print_json, say
from shared.errors import InputError
from shared.options import option
from store_agent.recommending.options import Filters

if TYPE_CHECKING:
    from store_agent.model.contents import Model
    from store_agent.recommending.answers import Explanation, Ranking, Scored

_ONE_CELL = re.compile(r'(?:"((?:[^"]|"")*)"|([^,;\t]*))[,;]*')

ModelOption = Annotated[Path, typer.Option("--model", metavar="FILE", help="The file that `train` wrote.")]
CountOption = Annotated[int, typer.Option("-n", min=1, help="How many items.")]
OffsetOption = Annotated[int, typer.Option(min=0, help="Skip this many items, for a later page.")]
BasketOption = Annotated[
    list[str] | None, typer.Option(metavar="ITEM", help="An item chosen since training. Repeat for several.")
]


@dataclass(frozen=True)
class FilterFlags:
    repeats: bool = option(False, "Also show items already bought.")
    allow: tuple[str, ...] = option((), "Show only this item. Repeat for several.")
    allow_file: Path | None = option(None, "Show only the items in this file, one ID a line.")
    deny: tuple[str, ...] = option((), "Never show this item. Repeat for several.")
    deny_file: Path | None = option(None, "Never show the items in this file, one ID a line.")
    category: tuple[str, ...] = option((), "Show only this category. Repeat for several.")
    deny_category: tuple[str, ...] = option((), "Never show this category. Repeat for several.")

    def read(self, model: "Model") -> Filters:
        """Also says what matches nothing in the model, since a slip in a filter is otherwise unseen."""
        from store_agent.model.categories import spell
        from store_agent.recommending.naming import find_items

        allow = (*self.allow, *read_ids(self.allow_file)) if self.allow or self.allow_file else None
        deny = (*self.deny, *read_ids(self.deny_file))
        for kind, ids, effect in (("allowed", allow or (), "not shown"), ("denied", deny, "denied too")):
            if unknown := find_items(model, ids)[1]:
                say(f"The model lacks {len(unknown):,} of the {kind} items.")
            if len(model.find_lookalikes(unknown)):
                say(f"Some match but for case, leading zeros, a final .0 or commas. Those are {effect}.")
        for name in (*self.category, *self.deny_category):
            if model.categories and spell(name) not in model.categories:
                say(f"No item is in the category {name!r}.")
        return Filters(self.repeats, allow, deny, self.category or None, self.deny_category)


def open_model(path: Path) -> "Model":
    """Load a model for one question. Call it before anything imports NumPy."""
    # Starting BLAS's threads would take longer than all the arithmetic.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from store_agent.model.file import load_model

    return load_model(path, mapped=True)


def read_ids(path: Path | None) -> list[str]:
    """The IDs in a file of one column. A header is harmless: it names no item."""
    if path is None:
        return []
    from shared.decoding import reading_of

    text = reading_of(path.read_bytes())
    if text is None:
        raise InputError(f"{path} is not a text file. Save it as UTF-8, with one item ID a line.")
    ids = []
    for line in filter(None, map(str.strip, str(text).splitlines())):
        # A table read as a list would match no item, and a deny list would then fail in silence.
        cell = _ONE_CELL.fullmatch(line)
        if cell is None:
            raise InputError(
                f"{path} has more than one column. Give one item ID a line, in double quotes if it "
                "has a comma, a semicolon or a tab."
            )
        ids.append(cell[2] if cell[1] is None else cell[1].replace('""', '"'))
    return ids


def show(
    answer: "Ranking | Explanation", items: "list[Scored]", as_json: bool, customer: str | None = None
) -> None:
    """Print the answer about `customer` as JSON, or `items` as lines of ID, score and title."""
    if customer is not None and answer.customer is None:
        say("The model does not know this customer.")
    if answer.basis == "popular":
        say("Nothing is known to rank by, so the scores are the items' popularity.")
    if answer.unknown_items:
        say(f"The model lacks {len(answer.unknown_items)} of the given items.")
    if as_json:
        print_json(answer)
        return
    for scored in items:
        cells = scored.item, f"{scored.score:.4f}", scored.title
        print("\t".join(map(_printable, cells)).rstrip())


def _printable(text: str) -> str:
    """Keeps a title from adding a line or a column, or from steering the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
