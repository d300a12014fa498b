"""Decides what each column of an order export is, by its values as well as its name.

A source's list of names is only a start. Any column that could change what counts as a purchase gets a role
here, so that its words are then either understood or asked about.
"""

import itertools
import re
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from shared.errors import InputError
from shared.placeholders import is_blank
from shared.tables.dates import is_date, is_time
from shared.tables.sources import Match
from store_agent.orders import values
from store_agent.orders.lines import words
from store_agent.orders.lines.sources import COMPLETE
from store_agent.orders.lines.words import Event, Status

_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.\d+)?)? ?([ap]m)?", re.IGNORECASE)
# What is said in passing in 'Quantity (- Refund)' or 'unit_price_tax_incl' does not make the column's kind.
_QUALIFIER = re.compile(r"\(- .*\)|tax.(?:in|ex)cl\w*|\b(?:in|ex)cl?\.? (?:tax|vat)", re.IGNORECASE)

_MOST, _SOME = 0.5, 0.2
_JUDGED_CELLS = 100
_FEW_WORDS = 20
_CODE_LENGTH = 3
_MOST_PRICES = 2
"""More columns of prices than this are those of rival products, not the one that was paid."""
_COUNT = re.compile(r"-?\d+")
_DECIDED_HERE = ("status", "order_status", "cancelled_at", "cancelled", "returned", "event")

# Patterns for columns' names, as `values.words_of` spells them.
_ORDER = r"\border|purchas|bestel|auftrag|kauf|commande|achat|pedido|compra|ordine|acquisto"
_SALE = (
    rf"{_ORDER}|\bsales?\b|\bsold|transac|\btxn|invoice|receipt|checkout|rechnung"
    r"|\b(?:factu|vent[ae]|vend(?:a|ita))"
)
_PAYMENT = r"\bpay|financial|zahl|betal|paiement|\bpago|pagamento"
_SHIPPING = (
    r"ship|deliver|fulfil|courier|carrier|tracking|versand|liefer|verzend|livraison|envio|entrega|spediz"
)
_ELSEWHERE = (
    r"customer|\buser|member|account|loyalty|marital|subscri|marketing|mail|sms|consent|employ|stock|invent"
    r"|product|\btax|review|sync|campaign|coupon|promo|warranty|ticket|kunde|client"
)
_DESCRIBES = r"item|product|title|condition|categor|description"
_VIEW, _BASKET = r"view|click|detail|\bpv\b|ansicht|angesehen", r"cart|basket|warenkorb"
_STATUS = r"status|statut|situacao"
_STATE = r"\b(?:state|stage|estado|stato|etat|zustand)\b"
_EVENT = r"(?:user )?(?:event|action|behaviou?r|interaction|activity|metric|evento)(?: ?(?:name|type))?"
_KIND = r"(?:(?:order|trans\w*|txn|doc\w*|line|record|entry|invoice|sales?) ?)?(?:type?|kind|tipo)|belegart"
_UNDONE = rf"{words.REFUND}|{words.RETURN}|{words.CANCEL}"
_ONLY_ABOUT_IT = (
    r"polic|eligib|able\b|allow|window|deadline|until|\bby\b|days|rate|url|addr|request|fee|tax|ship|discount"
    r"|customer|\bid\b|\bnum|count|total returns|previous|past|score|risk|prob|note|comment|method|type"
)
_QUANTITY = r"quanti|qty|\bunits\b|\bpcs\b|menge|anzahl|aantal|\bqte\b|\bqtd|cantidad|\bqta\b"
_TOTAL = r"total|gesamt|totaal"
_AMOUNT = (
    rf"amount|\bamt\b|{_TOTAL}|revenue|\b(?:sales|value|gross|net|spen[dt])\b"
    r"|betrag|umsatz|bedrag|montant|import[eo]|valor"
)
_PRICE = r"price|preis|prijs|prix|precio|preco|prezzo"
_NOT_THE_LINES = (
    rf"{_UNDONE}|{_SHIPPING}|tax|vat|discount|fee|profit|cost|stock|invent|lifetime|customer|points"
    r"|\bid\b|code|number|channel|\brep\b|rank|weight|margin"
)
_DATE = r"date|\btime|timestamp|created|datum|fecha|^(?:ts|day|year)$"
_TIME = rf"{_DATE}|time|zeit|\b(?:ts|dt|at|on|day|when|data|ordered|purchased|placed)\b"
_OTHER_TIME = (
    rf"{_UNDONE}|{_SHIPPING}|birth|\bdob\b|sign|regist|join|since|first|last|updat|modif|\bdue\b|expir|estimat"
    r"|review|release|launch|customer|member|account"
)


def confirm_roles(match: Match, named: Collection[str]) -> Match:
    """Correct and complete the roles that a source's names gave. Those that the operator `named` stand."""
    columns = _Columns(match, named)
    if match.source not in COMPLETE or "status" in named:
        columns.find_events()
        columns.find_undoings()
        columns.find_statuses()
    if match.source not in COMPLETE:
        columns.find_numbers()
    columns.find_time()
    return replace(match, positions=columns.roles, notes=tuple(columns.notes))


class _Columns:
    def __init__(self, match: Match, named: Collection[str]) -> None:
        self._match, self._named = match, named
        self._names = [values.words_of(_QUALIFIER.sub("", name)) for name in match.header]
        is_open = match.source not in COMPLETE
        self.roles = {
            role: position
            for role, position in match.positions.items()
            if role in named or not (is_open and role in _DECIDED_HERE)
        }
        self.notes: list[str] = []
        self._filled: dict[int, list[str]] = {}

    def find_events(self) -> None:
        """An `event` column must be understood whole. In a `kind` column, only refunds count."""
        for position in self._free(f"^(?:{_EVENT}|{_KIND})$"):
            name, cells = self._names[position], set(self._cells(position))
            kinds, is_about_sales = {*map(words.event, cells)}, re.search("event|order|trans|txn|doc", name)
            if re.fullmatch(_EVENT, name):
                is_events = not (name.startswith("event") and all(map(_is_title, cells)))
            else:
                is_coded = bool(is_about_sales) and len(cells) > 1 and max(map(len, cells)) <= _CODE_LENGTH
                is_events = is_coded or (Event.PURCHASE in kinds and self._share(position, _is_event) > _MOST)
            if is_events and "event" not in self.roles:
                self.roles["event"] = position
            elif Event.REFUND in kinds or is_about_sales:
                self._add("kind", position)
        for position in self._free(".", _DESCRIBES):
            if "event" not in self.roles and self._is_browsing(position):
                self.roles["event"] = position

    def find_undoings(self) -> None:
        """Columns such as 'Returned', 'Cancelled at', 'Qty refunded', 'Refund amount' and 'Is paid'."""
        found = self._free(f"{_UNDONE}|^deleted (?:at|on)$", _ONLY_ABOUT_IT)
        reasons = [position for position in found if "reason" in self._names[position]]
        for position in [position for position in found if position not in reasons] or reasons:
            name, cells = self._names[position], self._match.sample.of(position)
            if re.search(_QUANTITY, name):
                self._add("refunded", position)
            elif re.search(_AMOUNT, name) or self._share(position, _is_sum):
                self.roles.setdefault("refunded_amount", position)
            elif len(cells) < 3 or not all(map(is_time, cells)):  # a date on every row is a deadline
                is_whole = re.search(words.CANCEL, name) and re.search(_TIME, name)
                self._add("cancelled_at" if is_whole else "returned", position)
        for position in self._free(r"^(?:(?:is|was|has|order|payment) )?\w+(?: order| flag)?$", _UNDONE):
            if words.flag(self._names[position]) != Status.UNKNOWN and self._share(position, _is_flag) == 1:
                self._add("returned", position)

    def find_statuses(self) -> None:
        """A `status` must be understood whole. In an `other_status`, only words that undo a sale count."""

        def rank(position: int) -> tuple[bool, bool]:
            """The order's own first. Magento's `state` comes before its `status`, which shops extend."""
            name = self._names[position]
            return not re.search(f"{_SALE}|{_PAYMENT}", name), name != "state"

        found = self._free(f"{_STATUS}|{_STATE}", f"^(?!.*order).*(?:{_ELSEWHERE})")
        in_words = [position for position in found if self._share(position, _is_status) > _MOST]
        for position in sorted(found, key=rank):
            name, known = self._names[position], self._share(position, _is_status)
            is_whole = bool(re.search(f"{_SALE}|{_PAYMENT}", name)) and not re.search("line|item", name)
            is_first = not {"status", "order_status"} & self.roles.keys()
            is_code = in_words and self._share(position, str.isdigit) > _MOST
            if is_code or (not re.search(f"{_STATUS}|^current state$", name) and known < _SOME):
                continue  # a number beside the status in words, or an address's state
            is_bare = re.fullmatch(
                rf"(?:(?:line|item|current|final|post) ?)*(?:{_STATUS}|{_STATE})\w*(?: id| code)?", name
            )
            if re.search(_SHIPPING, name) or not (is_whole or (is_first and (is_bare or known > _MOST))):
                self._add("other_status", position)
            else:
                self._add("order_status" if is_whole else "status", position)
        for position in self._free(".", f"{_ELSEWHERE}|{_DESCRIBES}"):
            cells = {*self._cells(position)}
            is_status = len(cells) < _FEW_WORDS and self._share(position, _is_status) > 1 - _SOME
            is_outcome = self._names[position] in ("payment", "result", "outcome")
            if is_outcome or (is_status and Status.PAID in map(words.status, cells)):
                self._add("other_status", position)

    def find_numbers(self) -> None:
        """Quantities, prices and amounts. Their signs tell a return from a sale."""
        for role, pattern in (("quantity", _QUANTITY), ("price", _PRICE), ("amount", _AMOUNT)):
            given = None if role in self._named else self.roles.get(role)
            if given is not None and self._names[given] not in ("quantity", "qty") and self._is_text(given):
                del self.roles[role]  # such as 'kg' under 'Units'
            unless = f"{_NOT_THE_LINES}|{_TOTAL}" if role == "price" else _NOT_THE_LINES
            found = [p for p in self._free(pattern, unless) if self._share(p, _is_number) > _MOST]
            if found and role not in self.roles:
                found = self._narrowed(self._narrowed(found, rf"{_SALE}|line|item|unit|net\b"), r"\bnet\b")
                if role == "quantity" and len(found) > 1:
                    self._ask(role, found)
                if role != "price" or len(found) <= _MOST_PRICES:
                    self.roles[role] = found[0]
        if {"amount", "price"} <= self.roles.keys() - self._named and "quantity" not in self.roles:
            # Beside a price, an 'amount' in whole numbers, of which many are 1, counts units.
            amount = self.roles["amount"]
            if self._share(amount, _COUNT.fullmatch) == 1 and self._share(amount, "1".__eq__) > _SOME:
                self.roles["quantity"] = self.roles.pop("amount")

    def find_time(self) -> None:
        """The time of the order, and a `clock` column if it holds only the day."""
        given = self.roles.get("time")
        if "time" not in self._named and (given is None or self._is_no_time(given)):
            self.roles.pop("time", None)
            dated = [position for position in self._free(".") if self._holds_times(position)]
            found = [position for position in dated if not re.search(_OTHER_TIME, self._names[position])]
            for pattern in (rf"{_SALE}|creat|placed", r"^(?!.*(?:approv|paid|pay))"):
                found = self._narrowed(found, pattern)
            if len(found) > 1:
                self._ask("time", found)
            if found:
                self.roles["time"] = found[0]
            elif given is not None and self._share(given, _is_strange_time) > _MOST:
                self.roles["time"] = given  # reading it will stop and say how to write a time
            elif unused := dated or self._free(_DATE, "update|lead|zone"):
                self.notes.append(
                    f"Its purchases have no times, since {self._listed(unused, 'and')} did not seem to say "
                    "when they were made. If one does, name it with --time-column."
                )
        if "time" in self.roles and not self._share(
            self.roles["time"], lambda cell: ":" in cell or _is_number(cell)
        ):
            for position in self._free(r"time|zeit|tijd|heure|hora|\bora\b", _OTHER_TIME)[:1]:
                if self._share(position, _CLOCK.fullmatch) > _MOST:
                    self.roles["clock"] = position

    def _free(self, pattern: str, unless: str = "^$") -> list[int]:
        """The columns without a role whose names have `pattern` in them."""
        taken = set(self.roles.values())
        return [
            position
            for position, name in enumerate(self._names)
            if position not in taken and re.search(pattern, name) and not re.search(unless, name)
        ]

    def _narrowed(self, positions: list[int], pattern: str) -> list[int]:
        return [position for position in positions if re.search(pattern, self._names[position])] or positions

    def _add(self, role: str, position: int) -> None:
        """A second column of one kind has the role `status_2`, and so on."""
        numbered = itertools.chain([role], (f"{role}_{number}" for number in itertools.count(2)))
        self.roles[next(name for name in numbered if name not in self.roles)] = position

    def _cells(self, position: int) -> list[str]:
        if position not in self._filled:
            cells = [*filter(None, self._match.sample.of(position))]
            self._filled[position] = [c for c in cells[:: len(cells) // _JUDGED_CELLS + 1] if not is_blank(c)]
        return self._filled[position]

    def _share(self, position: int, test: Callable[[str], object]) -> float:
        """The share of a column's filled cells that pass a test; 0 if none is filled."""
        cells = self._cells(position)
        passed = {cell for cell in set(cells) if test(cell)}
        return sum(cell in passed for cell in cells) / max(len(cells), 1)

    def _is_browsing(self, position: int) -> bool:
        """Whether a column of any name tells views from purchases, or from baskets while no sale is seen."""
        cells = {*self._match.sample.of(position)} - {""}
        if len(cells) > _FEW_WORDS or self._share(position, _is_event) <= _MOST:
            return False
        said = " ".join(map(values.words_of, cells))
        has_sale = Event.PURCHASE in map(words.event, cells)
        return bool(re.search(_VIEW, said)) + bool(re.search(_BASKET, said)) + has_sale > 1

    def _is_text(self, position: int) -> bool:
        return self._share(position, lambda cell: not _is_number(cell)) > _MOST

    def _is_no_time(self, position: int) -> bool:
        cells = self._cells(position)
        return bool(cells) and not any(map(is_time, cells))

    def _holds_times(self, position: int) -> bool:
        """Many an ID or amount would pass for seconds since 1970, so a number needs a name that says so."""
        return self._share(position, is_time if re.search(_TIME, self._names[position]) else is_date) > _MOST

    def _listed(self, positions: list[int], conjunction: str) -> str:
        return f" {conjunction} ".join(repr(self._match.header[position].strip()) for position in positions)

    def _ask(self, role: str, positions: list[int]) -> None:
        raise InputError(
            f"Of its columns, the {role} could be {self._listed(positions, 'or')}. "
            f"Name the right one with --{role}-column."
        )


def _is_number(cell: str) -> bool:
    return bool(np.isfinite(values.amounts([cell])[0]))


def _is_flag(cell: str) -> bool:
    return values.words_of(cell) in values.YES | values.NO


def _is_sum(cell: str) -> bool:
    return _is_number(cell) and not _is_flag(cell) and not is_time(cell) and not is_date(cell)


def _is_strange_time(cell: str) -> bool:
    return not (_is_number(cell) or is_date(cell) or _CLOCK.fullmatch(cell))


def _is_status(cell: str) -> bool:
    return len(cell) > 2 and words.status(cell) != Status.UNKNOWN  # OK is also Oklahoma


def _is_event(cell: str) -> bool:
    return words.event(cell) != Event.UNKNOWN


def _is_title(cell: str) -> bool:
    """Whether an event may be what a ticket shop sells, such as 'Jazz session' or 'Open day'."""
    kind = words.event(re.sub("session|open", "show", cell, flags=re.IGNORECASE))
    return cell[0].isupper() and not cell.isupper() and kind in (Event.UNKNOWN, Event.REFUND)
