"""The collator's Python API. Each `collator` command is one method of `collator.Collator`."""
