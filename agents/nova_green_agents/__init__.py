"""Trainers that turn simulated experience into ONNX policies."""
