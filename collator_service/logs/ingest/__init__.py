"""Turns log files into stored rows. Start at `run`."""
