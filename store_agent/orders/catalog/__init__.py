"""Reads a store's product export."""
