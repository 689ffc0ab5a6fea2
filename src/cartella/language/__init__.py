"""What belongs to a language and to no domain: one component to a file, with its words beside it."""
