"""The systems that `cartella learn` trains from field-level gold."""
