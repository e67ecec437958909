"""Run one peer with its default options, importing nothing but what that peer needs.

Usage: peers.py PEER MODEL OUTPUT
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path


def run_onnxsim(source: str, target: str) -> None:
    import onnx
    import onnxsim

    onnx.save(onnxsim.simplify(source)[0], target)


def run_onnxslim(source: str, target: str) -> None:
    import onnxslim

    onnxslim.slim(source, target)


def run_onnxscript(source: str, target: str) -> None:
    import onnx_ir
    import onnxscript.optimizer

    onnx_ir.save(onnxscript.optimizer.optimize(onnx_ir.load(source)), target)


def run_onnxoptimizer(source: str, target: str) -> None:
    import onnx
    import onnxoptimizer

    onnx.save(onnxoptimizer.optimize(onnx.load(source)), target)


def run_onnxruntime(source: str, target: str) -> None:
    """The basic level, since the higher ones write operators that only this runtime has."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = target
    ort.InferenceSession(source, options, ["CPUExecutionProvider"])


def fuse_transformer(source: str, target: str, attention: str) -> None:
    """The architecture, the heads and the hidden size are in a JSON file beside the model."""
    from onnxruntime.transformers.fusion_options import FusionOptions
    from onnxruntime.transformers.optimizer import optimize_model

    arguments = json.loads(Path(source).with_suffix(".json").read_text())
    fusions = FusionOptions(arguments["model_type"])
    fusions.use_multi_head_attention = attention == "MultiHeadAttention"
    model = optimize_model(source, optimization_options=fusions, opt_level=0, **arguments)
    model.save_model_to_file(target)


def command(peer: str, source: Path, target: Path) -> list[str | Path]:
    return [sys.executable, __file__, peer, source, target]


# These do one job each, so they are not run on the corpus.
SPECIALISTS: dict[str, Callable[[str, str], None]] = {
    "Attention": partial(fuse_transformer, attention="Attention"),
    "MultiHeadAttention": partial(fuse_transformer, attention="MultiHeadAttention"),
}
PEERS = {
    "onnxsim": run_onnxsim,
    "onnxslim": run_onnxslim,
    "onnxscript": run_onnxscript,
    "onnxoptimizer": run_onnxoptimizer,
    "onnxruntime": run_onnxruntime,
}

if __name__ == "__main__":
    (PEERS | SPECIALISTS)[sys.argv[1]](*sys.argv[2:])
