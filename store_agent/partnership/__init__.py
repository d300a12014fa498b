"""The store's dealings with its collator: joining, matching, uploading and downloading."""
