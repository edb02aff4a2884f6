"""The only import of onnxruntime."""

import os

# Official builds send telemetry from the moment of import, before any API call could turn it off.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # With thread pools, releasing a session in a forked worker segfaults, and large hosts can hang at load.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures reach the caller as exceptions; do not print them as well
    # Its own format would otherwise be taken too, and the cost of that was not checked.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=0)
