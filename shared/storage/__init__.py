"""Files, SQLite databases, state directories and settings, as both parties keep them."""
