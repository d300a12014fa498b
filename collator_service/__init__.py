"""The collator's side."""
