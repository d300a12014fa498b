"""The limits of the contract. Each has a refusal of the same name, or is part of a message's shape."""

from shared.factorization.options import MAX_FACTORS as MAX_FACTORS

MAX_MESSAGE_BYTES = 2 * 2**20
CHUNK_BYTES = 2**18
"""A download resumes after its last whole chunk."""

MAX_CUSTOMERS = 5_000_000
MAX_ITEMS = 2_000_000
MAX_PURCHASES = 100_000_000
MAX_TRIALS = 200
MAX_SITES = 200
MAX_SETTINGS = 256

MAX_QUEUED_JOBS = 4
"""Unfinished jobs of one store."""
MAX_CALL_RATE = 200
"""Calls a second from one store, on average, in bursts of at most twice as many."""
MAX_OPEN_CALLS = 16
MAX_OPEN_PAGES = 32
"""Pages that one store has been sent since the oldest that it has not answered."""

PAGE_POINTS = 4096
LISTED_JOBS = 100
ID_BYTES = 16
