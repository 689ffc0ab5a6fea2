"""The leaderboard: as a page, as CSV, and in the terminal."""
