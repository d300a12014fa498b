"""Reads order lines, and decides which of them are purchases."""
