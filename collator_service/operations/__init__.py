"""Work on a whole state directory: status, erasure, housekeeping, backups and upgrades."""
