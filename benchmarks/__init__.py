"""Timings and trials that are too slow or too machine-bound for the tests. See docs/speed.md."""
