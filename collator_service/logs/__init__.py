"""The collator's logs: files in, people by hosts, queries and topics out. Start at `store.LogStore`."""
