"""What a store knows beyond the factors: when things were bought, with what, and what they are."""
