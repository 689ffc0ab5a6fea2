"""Systems: whatever turns a note into an answer."""
