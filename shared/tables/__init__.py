"""Files, folders and in-memory tables as SQL, for both parties. `reading.open_table` is the way in."""
