"""Runs a model in OpenVINO, OpenCV or tract: _runtimes.py RUNTIME MODEL FOLDER

FOLDER holds names.json, {"inputs": [...], "outputs": [...]}, and in0.npy, in1.npy... in that
order. The outputs are written there as out0.npy, out1.npy..., and the runtime's version is printed.
The status is 3 if the runtime is not installed, and 1, with a reason on stderr, if it refuses.

The program embeds this text and runs it in a process of its own, as these runtimes can crash. So
it imports nothing of this package.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

REFUSED, USAGE, NOT_INSTALLED = 1, 2, 3

# From arrays by input name to the outputs, in the order of the model.
Runner = Callable[[dict[str, Any]], list[Any]]


def import_runtime(runtime: str) -> Any:
    if runtime == "openvino":
        # Importing OpenVINO imports its converter, which reports usage. None makes that fail.
        modules: dict[str, Any] = sys.modules
        modules["openvino.tools.ovc"] = modules["openvino_telemetry"] = None
    return importlib.import_module(RUNTIMES[runtime][0])


def load_openvino(path: str, outputs: list[str]) -> Runner:
    # It would compute in 16 bits on processors that can, and in 8 beside quantised weights.
    options = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    model = import_runtime("openvino").Core().compile_model(path, "CPU", options)

    def run(feed: dict[str, Any]) -> list[Any]:
        # It drops an input that nothing reads, and renames one that it hands straight to an output.
        kept = {name for port in model.inputs for name in port.get_names()}
        renamed = (x for name, x in feed.items() if name not in kept)
        named = [[feed[name] for name in port.get_names() if name in feed] for port in model.inputs]
        return list(model([xs[0] if xs else next(renamed) for xs in named]).to_tuple())

    return run


def load_opencv(path: str, outputs: list[str]) -> Runner:
    cv2 = import_runtime("opencv")
    net = cv2.dnn.readNetFromONNX(path)

    def run(feed: dict[str, Any]) -> list[Any]:
        for name, x in feed.items():
            # It would read an array of three axes as an image with channels.
            net.setInput(cv2.Mat(x, wrap_channels=False) if x.ndim == 3 else x, name)
        return list(net.forward(outputs))

    return run


def load_tract(path: str, outputs: list[str]) -> Runner:
    def run(feed: dict[str, Any]) -> list[Any]:
        model = import_runtime("tract").onnx().load(path)
        inputs = [feed[model.input_name(index)] for index in range(model.input_count())]
        for index, x in enumerate(inputs):
            # It must be told a size that has neither a value nor a name.
            *sizes, element = str(model.input_fact(index)).split(",")
            if "?" in sizes or ".." in sizes:
                model.set_input_fact(index, ",".join([*map(str, x.shape), element]))
        return [y.to_numpy() for y in model.into_model().into_runnable().run(inputs)]

    return run


# The module and the loader of each runtime.
RUNTIMES: dict[str, tuple[str, Callable[[str, list[str]], Runner]]] = {
    "opencv": ("cv2", load_opencv),
    "openvino": ("openvino", load_openvino),
    "tract": ("tract", load_tract),
}


def load(runtime: str, path: str, outputs: list[str]) -> Runner:
    return RUNTIMES[runtime][1](path, outputs)


def version(runtime: str) -> str:
    module = import_runtime(runtime)
    return str(module.version() if runtime == "tract" else module.__version__).split("-")[0]


def reason(error: BaseException) -> str:
    """The message on one line, without a backtrace."""
    text = " ".join(str(error).partition("Stack backtrace")[0].split())
    return text[-600:] or type(error).__name__


@contextmanager
def silenced() -> Iterator[None]:
    """The runtimes write logs of their own to both streams."""
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    with open(os.devnull, "w") as nowhere:
        for stream in saved:
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)


def run_folder(runtime: str, model: str, folder: Path) -> None:
    import numpy as np

    names = json.loads((folder / "names.json").read_text(encoding="utf-8"))
    feed = {name: np.load(folder / f"in{i}.npy") for i, name in enumerate(names["inputs"])}
    outputs = load(runtime, model, names["outputs"])(feed)
    if len(outputs) != len(names["outputs"]):
        raise ValueError(f"it gives {len(outputs)} outputs, and not {len(names['outputs'])}")
    for i, output in enumerate(outputs):
        if output is None:
            raise ValueError(f"it gives nothing for {names['outputs'][i]}")
        np.save(folder / f"out{i}.npy", np.asarray(output, order="C"), allow_pickle=False)


def main(arguments: list[str]) -> int:
    if len(arguments) != 3 or arguments[0] not in RUNTIMES:
        print(f"usage: _runtimes.py {'|'.join(RUNTIMES)} MODEL FOLDER", file=sys.stderr)
        return USAGE
    runtime, model, folder = arguments
    for module in (RUNTIMES[runtime][0], "numpy"):
        if importlib.util.find_spec(module) is None:
            print(f"{module} is not installed", file=sys.stderr)
            return NOT_INSTALLED
    try:
        with silenced():
            release = version(runtime)
        print(release, flush=True)
        with silenced():
            run_folder(runtime, model, Path(folder))
    except Exception as error:  # noqa: BLE001 (each runtime raises types of its own)
        print(reason(error), file=sys.stderr)
        return REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
