"""The command line: a thin skin on the library. Each command loads what it needs when it runs."""
