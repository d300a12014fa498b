"""The catalog's text index, customers' term profiles and related searches. `recommending.search` joins them."""
