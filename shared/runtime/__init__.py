"""What a process needs of its machine: cores and memory, compiled code, and its log."""
