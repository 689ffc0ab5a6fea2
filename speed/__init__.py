"""The benchmark of cartella itself. Run it with `make speed`."""
