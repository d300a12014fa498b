"""Reduces URLs and searches to hosts and stemmed queries, and decides which are kept."""
