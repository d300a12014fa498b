"""Predicts the ratings that customers would give. Ratings never leave the store."""
