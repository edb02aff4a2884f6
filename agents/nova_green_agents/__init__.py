"""Trainers that turn simulated experience into ONNX policies."""

import nova_green  # noqa: F401  (serves the old names of this package too)
