"""What taggers and learned systems share: their store, and the notes that they may learn from."""
