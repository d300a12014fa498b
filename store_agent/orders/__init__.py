"""From the files that a store exports to `history.Orders`. `reading.read_orders` is the way in."""
