"""ONNX policies: checking, loading and the shipped files."""
