"""The one scorer between a model and every list, and the training of its ranker."""
