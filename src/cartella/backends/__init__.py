"""Model servers: finding, starting and talking to them."""
