"""Options that the Python API and the command line share."""

from dataclasses import field


def option[Value](default: Value, help: str, name: str | None = None) -> Value:
    """A dataclass field that `console.expands_options` turns into a flag, `--name` or the field's."""
    return field(default=default, metadata={"help": help, "name": name})
