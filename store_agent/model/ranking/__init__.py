"""Exact top-n by dot product."""
