"""The errors that an operator can act on.

A message is one or two sentences: the cause, then who must do what. It never holds a person's ID, a
host or a query, and it never crosses the wire.
"""


class SidelightError(Exception):
    """A failure that commands print without a traceback, with exit status 1."""


class InputError(SidelightError, ValueError):
    """A file, table or argument that cannot be used as it is."""


class LimitError(InputError):
    """Input past a named limit."""


class StateError(SidelightError):
    """A state directory or model file that is missing, damaged or from a newer release."""


class UnreachableError(SidelightError):
    """The collator did not answer."""


class ProtocolError(SidelightError):
    """The other party sent something that the contract does not allow."""
