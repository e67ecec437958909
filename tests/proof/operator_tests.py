"""Write ONNX's operator tests of one small node into a folder, for the test of the meanings."""

import sys
import warnings
from pathlib import Path

import numpy as np
from onnx import TensorProto, numpy_helper

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    from onnx.backend.test.case.node import collect_testcases

    cases = collect_testcases(None)

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for case in cases:
    inputs, outputs = case.data_sets[0]
    arrays = [
        numpy_helper.to_array(each) if isinstance(each, TensorProto) else each
        for each in (*inputs, *outputs)
    ]
    graph = case.model.graph
    if len(graph.node) == 1 and all(
        isinstance(each, (np.ndarray, np.generic))
        and each.dtype.isbuiltin == 1
        and each.dtype.kind in "biuf"
        and each.size < 9000
        for each in arrays
    ):
        names = [value.name for value in (*graph.input, *graph.output)]
        (folder / f"{case.name}.onnx").write_bytes(case.model.SerializeToString())
        np.savez(folder / f"{case.name}.npz", **{f"{n} ": a for n, a in zip(names, arrays)})
