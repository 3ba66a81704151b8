"""Benchmark readers, retrieval measures and the evaluation page."""
