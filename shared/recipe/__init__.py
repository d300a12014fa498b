"""How a model is trained and tuned. The collator runs it with browsing, the store without."""
