"""Rebuilds the bundled models. The only package that imports torch."""
