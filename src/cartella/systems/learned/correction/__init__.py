"""Learn to write a note out in full, from notes and their corrections."""
