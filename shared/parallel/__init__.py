"""Runs work on other cores or in other processes."""
