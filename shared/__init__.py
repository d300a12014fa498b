"""What both parties may know. Nothing here imports `store_agent` or `collator_service`."""
