"""Files to upright frames with true timestamps, and the camera and start time of each."""
