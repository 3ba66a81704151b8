"""Scan and describe jobs on an Executor, and the one writer of their results."""
