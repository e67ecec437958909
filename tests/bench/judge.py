"""Count a model's nodes, run it in ONNX Runtime and compare outputs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

Feed = dict[str, np.ndarray]


def count_nodes(path: Path) -> int:
    """Subgraphs are included and Constant is left out."""

    def count(graph: onnx.GraphProto) -> int:
        return sum(
            (node.op_type != "Constant")
            + sum(count(a.g) for a in node.attribute if a.HasField("g"))
            for node in graph.node
        )

    return count(onnx.load(path, load_external_data=False).graph)


def load_feeds(model: Path) -> list[Feed]:
    """The inputs exported with a corpus model: two sizes if it is dynamic, otherwise one."""
    return [dict(np.load(path)) for path in sorted(model.parent.glob(f"{model.stem}.inputs*.npz"))]


def open_session(
    model: Path, *, optimise: bool, threads: int = 1, library: Path | None = None
) -> ort.InferenceSession:
    options = ort.SessionOptions()
    if not optimise:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # An idle session's spinning threads would slow the one being measured.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if library:
        options.register_custom_ops_library(str(library))
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"])


def outputs(session: ort.InferenceSession, feeds: Sequence[Feed]) -> list[np.ndarray]:
    return [output for feed in feeds for output in session.run(None, feed)]


def agree(wants: Sequence[np.ndarray], gots: Sequence[np.ndarray]) -> bool:
    """Within 1e-3, relative plus absolute; 2e-2 for float16."""

    def close(want: np.ndarray, got: np.ndarray) -> bool:
        if want.shape != got.shape or want.dtype != got.dtype:
            return False
        if np.array_equal(want, got):
            return True
        tolerance = 2e-2 if want.dtype == np.float16 else 1e-3
        return want.dtype.kind == "f" and np.allclose(
            got.astype(np.float32), want.astype(np.float32), tolerance, tolerance, equal_nan=True
        )

    return len(wants) == len(gots) and all(map(close, wants, gots))
