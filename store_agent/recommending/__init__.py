"""What a shop asks of a model. Each feature is one function."""
