"""The text index of the catalog, term profiles and related searches, for `recommending.search`."""
