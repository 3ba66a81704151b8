"""Frames to tracks: sampling, motion, tracking and the choice of shots."""
