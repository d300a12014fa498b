"""The stores that a collator serves: their terms, certificates and cached hashes."""
