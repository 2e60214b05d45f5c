"""Runs ONNX graphs from Python, to check or to calibrate them. Queries never do."""

import os
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read as ONNX Runtime starts.

import onnxruntime

onnxruntime.disable_telemetry_events()


def open_session(graph: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # As in the engine: this optimizer can leave a bicubic Resize in a layout that cannot run.
    options.add_session_config_entry(
        "optimization.disable_specified_optimizers", "TransposeOptimizer_CPUExecutionProvider"
    )
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
