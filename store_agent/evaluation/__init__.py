"""What browsing is worth to one store, measured on purchases that no model was shown."""
