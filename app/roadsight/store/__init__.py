"""The case on disk: one SQLite database, and a search index derived from it."""
