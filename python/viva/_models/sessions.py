"""Runs ONNX graphs from Python, to check or to calibrate them. Queries never do."""

import os
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read as ONNX Runtime starts.

import onnxruntime

onnxruntime.disable_telemetry_events()

MissingKernel = onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented


def open_session(graph: Path | bytes, *, optimize: bool = True) -> Any:
    options = _quiet_options()
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # As in the engine: this optimizer can leave a bicubic Resize in a layout that cannot run.
    options.add_session_config_entry(
        "optimization.disable_specified_optimizers", "TransposeOptimizer_CPUExecutionProvider"
    )
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def save_simplified(graph: bytes, weights_folder: Path, file: Path) -> None:
    """Fold the constants, 8-bit weights among them. The operators stay those of standard ONNX."""
    options = _quiet_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    settings = {
        "disable_quant_qdq": "1",
        "disable_prepacking": "1",
        "model_external_initializers_file_folder_path": str(weights_folder),
        "optimized_model_external_initializers_file_name": f"{file.name}.data",
        "optimized_model_external_initializers_min_size_in_bytes": "0",
    }
    for name, value in settings.items():
        options.add_session_config_entry(f"session.{name}", value)
    options.optimized_model_filepath = str(file)
    # This fusion would turn some products into Gemm, where int8 looks for MatMul alone.
    onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
    )


def _quiet_options() -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = len(os.sched_getaffinity(0))  # Its default ignores taskset.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options
