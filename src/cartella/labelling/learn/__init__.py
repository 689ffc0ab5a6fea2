"""`cartella learn`: train a system on the labels, and say what more of them would bring."""
