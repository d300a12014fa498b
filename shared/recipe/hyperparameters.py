"""What tuning chooses. These numbers travel with a model, so that a later job can skip tuning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from shared.recipe.options import Signal

BLEND = {
    "buyers": 0.4,
    "buyers by purchases": -0.13,
    "shares": 0.5,
    "shares by purchases": -0.05,
    "buyers' purchases": -0.2,
    "buyers' other items": 0.15,
    "agreement": -0.7,
    "agreement of baskets": -1.2,
    "buyers' activity": 0.0,
    "buyers by activity": 0.0,
    "plain": 3.5,
    "fine": 0.3,
    "fine by buyers": 0.1,
    "fine by agreement": 2.0,
    "broad": 0.8,
    "neighbours": 0.8,
    "browsing": 0.4,
    "browsing by buyers": 0.0,
    "browsing mapped": 1.0,
    "browsing of neighbours": 0.7,
    "browsing smoothed": 0.8,
    "plain by buyers": 0.0,
    "broad by buyers": 0.0,
}
"""The parts of a score (see `shared.recipe.score_features`), each with its weight before tuning."""

CONFIDENCE = (1e-3, 30.0)
REGULARIZATION = (1e-3, 3.0)
SIGNAL_WEIGHT = (0.0, 30.0)
BLEND_WEIGHT = (-100.0, 100.0)
RANGES = {
    "confidence": CONFIDENCE,
    "regularization": REGULARIZATION,
    **{f"{signal} weight": SIGNAL_WEIGHT for signal in Signal},
    **{f"blend of {part}": BLEND_WEIGHT for part in BLEND},
}
"""Each setting's name, and its least and greatest value. None of them changes the work of a job."""
VERSION_1_COUNT = 25
"""Version 1 saved the first so many of `RANGES` without names, so a new setting goes at the end."""


@dataclass(frozen=True)
class Settings:
    """The hyperparameters of one model."""

    confidence: float = 0.3
    """How much all purchases together weigh against all blanks."""
    regularization: float = 0.42
    """The ridge, in units of one purchase's weight and before it grows with a row's number of purchases."""
    signal_weights: tuple[float, ...] = (0.0,) * len(Signal)
    """How much each `Signal` weighs against the purchases of the same customers. Zero leaves it out."""
    blend: tuple[float, ...] = tuple(BLEND.values())
    """The weight of each part of a score, in the order of `BLEND`."""

    def to_dict(self) -> dict[str, float]:
        """Every setting under its name in `RANGES`, which is how settings are sent and saved."""
        numbers = self.confidence, self.regularization, *self.signal_weights, *self.blend
        return dict(zip(RANGES, numbers, strict=True))

    @classmethod
    def from_dict(cls, named: Mapping[str, float]) -> Self:
        """Settings from anywhere. An unknown name is ignored, and a missing one takes its default."""
        numbers = []
        for name, default in cls().to_dict().items():
            number, (least, greatest) = named.get(name, default), RANGES[name]
            if not least <= number <= greatest:
                raise ValueError(f"The {name} must be between {least} and {greatest}.")
            numbers.append(float(number))
        confidence, regularization, *rest = numbers
        return cls(confidence, regularization, tuple(rest[: len(Signal)]), tuple(rest[len(Signal) :]))

    @classmethod
    def from_numbers(cls, numbers: Sequence[float]) -> Self:
        """Settings from the unnamed list in which version 1 of the state saved them."""
        if len(numbers) != VERSION_1_COUNT:
            raise ValueError(f"Settings are {VERSION_1_COUNT} numbers, not {len(numbers)}.")
        return cls.from_dict(dict(zip(RANGES, numbers, strict=False)))

    def browsing_weights(self) -> dict[str, float]:
        """Each signal's weight, under the signal's name."""
        return {signal.value: weight for signal, weight in zip(Signal, self.signal_weights, strict=True)}

    def weighing(self, weights: Mapping[Signal, float]) -> Self:
        """The same settings with these signal weights, and zero for the other signals."""
        return replace(self, signal_weights=tuple(weights.get(signal, 0.0) for signal in Signal))

    @property
    def signals(self) -> dict[Signal, float]:
        """The signals in use, and their weights."""
        return {signal: weight for signal, weight in zip(Signal, self.signal_weights, strict=True) if weight}
