"""The model file, and the numerical work that every feature shares. Needs NumPy alone to load."""
