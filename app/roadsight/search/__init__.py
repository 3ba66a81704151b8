"""Scoring, fusion and re-ranking: arrays in, arrays out."""
