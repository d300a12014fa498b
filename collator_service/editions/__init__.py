"""Editions: one table of cohorts and one stored draw for each person, the same for every store."""
