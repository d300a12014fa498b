"""The audit: what a finished model gives away, and what crossed the wire. For the operator only."""
