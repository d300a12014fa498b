"""Live trials that split the customers between models, to tell which of them sells more."""
