"""Learns the weights of the ranker from the latest periods of a shop's orders."""
