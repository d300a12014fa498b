"""Links the collator's own person IDs to e-mail addresses and phones."""
