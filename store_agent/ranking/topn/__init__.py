"""The exact best items by a dot product plus sparse boosts."""
