"""ONNX sessions, model files, the detector and the encoders."""
