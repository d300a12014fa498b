"""Work on a whole state directory: status, deletion, backups and upgrades."""
