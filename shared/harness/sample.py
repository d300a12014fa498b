"""Generated orders and logs, in which browsing predicts buying by construction. They show no accuracy."""

import csv
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shared.conditions import DAY, now
from shared.utc import format_utc

INTERESTS = (
    "baking", "camping", "chess", "cycling", "fishing", "gardening",
    "guitar", "knitting", "painting", "photography", "running", "woodwork",
)  # fmt: skip
WARES = ("starter kit", "handbook", "travel case", "gift set", "tool roll", "poster", "journal", "stand")
PEOPLE_PER_INTEREST = 6
SPAN = 60 * DAY
"""The rows lie in the days before today, so that none is too old for the collator to keep."""


@dataclass(frozen=True)
class Sample:
    """The two generated files, and the customers' IDs."""

    orders: Path
    logs: Path
    customers: list[str]


def write_sample(directory: Path | str, people: int = 2000, *, seed: int = 0) -> Sample:
    """Write `orders.csv` and `logs.csv` for `people` people, whom both parties know."""
    rng, start = random.Random(seed), now() // DAY * DAY - SPAN
    interests = INTERESTS[: max(2, people // PEOPLE_PER_INTEREST)]
    variety = min(40, 4 + people // 50)
    weights = [1 / (rank + 2) for rank in range(variety)]
    customers = [f"customer{number:05}@example.com" for number in range(people)]
    orders, logs = [], []

    def pick(own: str, count: int) -> Iterator[tuple[str, int, str]]:
        """Mostly from the person's own interest, and the popular more often."""
        for rank in rng.choices(range(variety), weights, k=count):
            interest = own if rng.random() < 0.75 else rng.choice(interests)
            yield interest, rank, format_utc(start + rng.randrange(SPAN))

    for number, customer in enumerate(customers):
        own = interests[number % len(interests)]
        for interest, rank, time in pick(own, rng.randint(2, 4)):
            title = f"{interest.capitalize()} {WARES[rank % len(WARES)]} {rank // len(WARES) + 1}"
            orders.append((customer, f"{interest.upper()}-{rank:03}", title, time))
        for interest, rank, time in pick(own, 16):
            logs.append((customer, f"https://{interest}{rank}.example.com/page", "", "", time))
        for interest, rank, time in pick(own, 4):
            logs.append((customer, "", f"{interest} {WARES[rank % len(WARES)]}", interest, time))

    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    sample = Sample(directory / "orders.csv", directory / "logs.csv", customers)
    _write(sample.orders, ("customer_id", "item_id", "title", "timestamp"), orders)
    _write(sample.logs, ("user_id", "url", "query", "topic", "timestamp"), logs)
    return sample


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
