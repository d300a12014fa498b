"""What the commands that read a model have in common: their flags, and how they print items."""

import inspect
import os
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import update_wrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shared.cli.console import JsonFlag, expands_options, print_json, say
from shared.cli.id_lists import read_ids
from shared.options import option
from store_agent.recommending.options import Filters

if TYPE_CHECKING:
    from store_agent.model.contents import Model
    from store_agent.recommending.answers import Explanation, Ranking, Scored

ModelOption = Annotated[Path, typer.Option("--model", metavar="FILE", help="The file that `train` wrote.")]
CountOption = Annotated[int, typer.Option("-n", min=1, help="How many items.")]
OffsetOption = Annotated[int, typer.Option(min=0, help="Skip this many items, for a later page.")]
CustomerOption = Annotated[str | None, typer.Option(metavar="ID", help="The store's ID of a customer.")]
SessionOption = Annotated[list[str] | None, typer.Option(help="An item seen in this visit.")]


@dataclass(frozen=True)
class FilterFlags(Filters):
    """The filters, whose lists a command can also read from files."""

    allow_file: Path | None = option(None, "Show only the items in this file, one ID a line.")
    deny_file: Path | None = option(None, "Never show the items in this file, one ID a line.")

    def read(self, model: Model) -> Filters:
        """Add the files' IDs. Say what matches nothing, since a slip in a filter is otherwise unseen."""
        from store_agent.model.categories import spell
        from store_agent.recommending.filtering import find_items

        allow = (*(self.allow or ()), *ids_in(self.allow_file)) if self.allow_file else self.allow
        deny = (*self.deny, *ids_in(self.deny_file))
        for kind, ids, effect in (("allowed", allow or (), "not shown"), ("denied", deny, "denied too")):
            if unknown := find_items(model, ids)[1]:
                say(f"The model lacks {len(unknown):,} of the {kind} items.")
            if len(model.find_lookalikes(unknown)):
                say(f"Some match but for case, leading zeros, a final .0 or commas. Those are {effect}.")
        if unknown := find_items(model, (*self.pin, *self.boost))[1]:
            say(f"The model lacks {len(unknown):,} of the pinned or boosted items.")
        for name in (*(self.categories or ()), *self.deny_categories):
            if model.categories and spell(name) not in model.categories:
                say(f"No item is in the category {name!r}.")
        return replace(self, allow=allow, deny=deny)


def lists_items(ask: Callable[..., Ranking]) -> Callable[..., None]:
    """Make a command that prints `ask(model, ..., **page)`, where `page` holds `n`, `offset` and `filters`.

    The command takes the arguments that `ask` declares between those two, and the flags that all lists have.
    """

    def command(
        model: ModelOption,
        *,
        n: CountOption = 10,
        offset: OffsetOption = 0,
        filters: FilterFlags,
        as_json: JsonFlag = False,
        **given: Any,
    ) -> None:
        loaded = open_model(model)
        answer = ask(loaded, **given, n=n, offset=offset, filters=filters.read(loaded))
        show(answer, answer.items, as_json, given.get("customer"))

    model, *common, _ = inspect.signature(command).parameters.values()
    _, *own, _ = inspect.signature(ask, annotation_format=Format.FORWARDREF).parameters.values()
    command.__signature__ = inspect.Signature([model, *own, *common])  # type: ignore[attr-defined]
    return expands_options(update_wrapper(command, ask))


def open_model(path: Path) -> Model:
    """Load a model for one question. Call it before anything imports NumPy."""
    # Starting BLAS's threads would take longer than all the arithmetic.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from store_agent.model.file import load_model

    return load_model(path, mapped=True)


def ids_in(path: Path | None) -> list[str]:
    """The IDs in an option's file, if it was given. A header is harmless: it names nothing."""
    return list(read_ids(path).values()) if path else []


def show(
    answer: Ranking | Explanation, items: list[Scored], as_json: bool, customer: str | None = None
) -> None:
    """Print the answer about `customer` as JSON, or `items` as lines of ID, score and title."""
    if customer is not None and answer.customer is None:
        say("The model does not know this customer.")
    if answer.basis == "popular":
        say("Nothing is known to rank by, so the scores are the items' popularity.")
    if answer.arm:
        say(f"The customer is in the experiment's arm {answer.arm!r}.")
    if answer.unknown_items:
        say(f"The model lacks {len(answer.unknown_items)} of the given items.")
    if as_json:
        print_json(answer)
        return
    for scored in items:
        print_row(scored.item, f"{scored.score:.4f}", scored.title)


def print_row(*cells: str) -> None:
    """Print cells between tabs. No cell can add a line or a column, or steer the terminal."""
    plain = ("".join(character if character.isprintable() else " " for character in cell) for cell in cells)
    print("\t".join(plain).rstrip())
