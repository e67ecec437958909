"""Run one peer with its default options, importing nothing but what that peer needs.

Usage: peers.py PEER MODEL OUTPUT
"""

import sys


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


PEERS = {
    "onnxsim": run_onnxsim,
    "onnxslim": run_onnxslim,
    "onnxscript": run_onnxscript,
    "onnxoptimizer": run_onnxoptimizer,
    "onnxruntime": run_onnxruntime,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
