"""Tuned settings on the wire. Each travels under a number made from its name, so none carries text."""

import zlib
from collections.abc import Iterable, Mapping

from shared.recipe.hyperparameters import RANGES, Settings
from shared.wire import collator_pb2 as pb

NUMBERS = {name: zlib.crc32(name.encode()) for name in RANGES}


def settings_to_wire(values: Mapping[str, float]) -> list[pb.Setting]:
    """The messages for `Settings.to_dict()`."""
    return [pb.Setting(name=NUMBERS[name], value=value) for name, value in values.items()]


def settings_from_wire(messages: Iterable[pb.Setting]) -> Settings:
    """Read the settings that this release knows. Raises ValueError for one that is out of its range."""
    values = {message.name: message.value for message in messages}
    return Settings.from_dict({name: values[number] for name, number in NUMBERS.items() if number in values})
