"""The stored rows, the people whom they belong to, and their removal."""
