"""Lower bounds for other runtimes: the time of M2M100's matrix multiplications alone."""

import json
import statistics
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from process import LineProcess
from workloads import OUTPUT_TOKENS, Timer, Workload, measure_ms

DOMAIN = "com.microsoft"

Shapes = list[tuple[int, int]]
MatmulTimer = Callable[[int], float]
"""Runs one matmul of each shape with the given row count, and returns the milliseconds."""


class MatmulLowerBound:
    def __init__(self, checkpoint: Path, build_matmuls: Callable[[Shapes], MatmulTimer]) -> None:
        config = json.loads((checkpoint / "config.json").read_text())
        d_model, d_ff = config["d_model"], config["decoder_ffn_dim"]
        layer = [(d_model, 3 * d_model), (d_model, d_model), (d_model, d_ff), (d_ff, d_model)]
        decoder_layers = config["decoder_layers"]
        cross_attention_kv = [(d_model, 2 * d_model)] * decoder_layers
        decoder = (layer + [(d_model, d_model)] * 2) * decoder_layers
        self.time_encoder = build_matmuls(layer * config["encoder_layers"] + cross_attention_kv)
        self.time_step = build_matmuls([*decoder, (d_model, config["vocab_size"])])

    def make_timer(self, workload: Workload) -> Timer:
        def time_workload() -> float:
            encoder_ms = self.time_encoder(workload.source_tokens * workload.messages)
            step_ms = statistics.median(
                self.time_step(workload.beam * workload.messages) for _ in range(3)
            )
            return encoder_ms + OUTPUT_TOKENS * step_ms

        return time_workload


def build_onnx_matmuls(shapes: Shapes, threads: int, density: float = 1.0) -> MatmulTimer:
    """`density` is the share of nonzero values in the widest input, which is that of `fc2`."""
    rng = np.random.default_rng(0)
    input_sizes = sorted({inputs for inputs, _ in shapes})
    nodes, weights, results = [], [], []
    for index, (inputs, outputs) in enumerate(shapes):
        quantized = rng.integers(-99, 99, (inputs, outputs), np.int8)
        weights.append(numpy_helper.from_array(quantized, f"w{index}"))
        weights.append(numpy_helper.from_array(np.full(outputs, 0.01, np.float32), f"s{index}"))
        operands = [f"x{inputs}", f"w{index}", f"s{index}"]
        nodes.append(
            helper.make_node("DynamicQuantizeMatMul", operands, [f"y{index}"], domain=DOMAIN)
        )
        results.append(helper.make_tensor_value_info(f"y{index}", TensorProto.FLOAT, None))
    arguments = [
        helper.make_tensor_value_info(f"x{size}", TensorProto.FLOAT, ["row_count", size])
        for size in input_sizes
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "matmuls", arguments, results, weights),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(DOMAIN, 1)],
        ir_version=9,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Stop the threads spinning after a run, so they do not compete with the next session's.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def time_matmuls(row_count: int) -> float:
        feed = {
            f"x{size}": rng.standard_normal((row_count, size), np.float32) for size in input_sizes
        }
        feed[f"x{input_sizes[-1]}"] *= rng.random((row_count, input_sizes[-1])) < density
        return measure_ms(lambda: session.run(None, feed))

    return time_matmuls


def build_ggml_matmuls(shapes: Shapes, threads: int, program: Path, precision: str) -> MatmulTimer:
    sizes = [str(size) for shape in shapes for size in shape]
    process = LineProcess([program, precision, str(threads), *sizes])
    return lambda row_count: float(process.send_lines([str(row_count)])[0])
