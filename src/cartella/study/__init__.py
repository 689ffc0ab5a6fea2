"""What a user edits: notes, codebook, glossary, prompts and roster."""
