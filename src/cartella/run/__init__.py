"""Jobs that run systems and score them."""
