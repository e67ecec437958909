"""Finds what OpenVINO, OpenCV and tract refuse or compute wrongly, and whether the targets know it.

PATH is an archive of ONNX's operator tests, a model with NAME.inputs*.npz beside it, a file of
cases in ONNX text, or a folder of those two. Each sample is run in each runtime as it is, and as
the tool writes it with and without that runtime's target. A line is printed for each of these:

  missed   it fails in the runtime, and the target lets it through
  refused  it fails in the runtime, and the target says so
  denied   it runs in the runtime, and the target refuses it
  broken   it runs in the runtime, and no longer does after the tool
"""

from __future__ import annotations

import argparse
import hashlib
import json
import multiprocessing
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

os.environ.update(OMP_NUM_THREADS="1", RAYON_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")
sys.path.append(str(Path(__file__).parents[2] / "src/python/onnx_rewrite"))
import _runtimes
import numpy as np

if TYPE_CHECKING:
    from samples import Arrays, Sample

PATIENCE = 180  # Seconds for one model.


def difference(name: str, want: np.ndarray, got: np.ndarray) -> str:
    limit = {"float16": 2e-2, "float32": 1e-3, "float64": 1e-3}.get(want.dtype.name, 0)
    want, got = (np.squeeze(x).astype(np.float64) for x in (want, got))
    if want.shape != got.shape and want.size + got.size > 0:
        return f"{name} has the shape {got.shape}, and not {want.shape}"
    want, got = want.ravel(), got.ravel()
    finite = np.isfinite(want)
    is_close = np.linalg.norm((got - want)[finite]) <= limit * (np.linalg.norm(want[finite]) + 1e-3)
    is_same = is_close and np.array_equal(want[~finite], got[~finite], equal_nan=True)
    return "" if is_same else f"{name} differs"


def complaint(runtime: str, model: str, runs: list[tuple[Arrays, Arrays]]) -> str:
    try:
        for feed, wanted in runs:
            outputs = _runtimes.load(runtime, model, list(wanted))(feed)
            for (name, want), got in zip(wanted.items(), outputs, strict=True):
                if why := difference(name, want, np.zeros(0) if got is None else got):
                    return why
    except Exception as error:  # noqa: BLE001 (each runtime raises types of its own)
        return _runtimes.reason(error)
    return ""


def serve(runtime: str, pipe: Connection) -> None:
    with _runtimes.silenced(), suppress(EOFError):
        pipe.send(_runtimes.version(runtime))
        while True:
            pipe.send(complaint(runtime, *pipe.recv()))


class Runtime:
    """A runtime in a process of its own, which is started again after a crash."""

    def __init__(self, name: str, verdicts: dict[str, str]) -> None:
        self.name, self.verdicts = name, verdicts
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(self.name, theirs), daemon=True)
        self.process.start()
        theirs.close()
        self.version = self.pipe.recv()

    def ask(self, model: Path, sample: Sample) -> str:
        try:
            self.pipe.send((str(model), sample.runs))
            if self.pipe.poll(PATIENCE):
                return self.pipe.recv()
            why = "it hangs"
        except (EOFError, OSError):
            why = "it crashes"
        self.process.kill()
        self.process.join()
        self.start()
        return why

    def complaint(self, model: Path, sample: Sample) -> str:
        """Why the model fails on the sample's inputs, or nothing."""
        digest = hashlib.sha256(model.read_bytes())
        for feed, _ in sample.runs:
            digest.update(b"".join(x.tobytes() for x in feed.values()))
        key = f"{self.name} {self.version} {digest.hexdigest()[:24]}"
        if key not in self.verdicts:
            why = self.ask(model, sample)
            # An earlier model may have spoilt the process.
            self.verdicts[key] = self.ask(model, sample) if why == "it crashes" else why
        return self.verdicts[key]


def refusal(command: list[str], source: Path, result: Path) -> str:
    """Why the tool writes no result, or nothing."""
    done = subprocess.run(
        [*command, source, "-o", result], capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 1, 2):
        sys.exit(f"{shlex.join(command)} ended with status {done.returncode}:\n{done.stderr}")
    return " ".join(done.stderr.split()) if done.returncode else ""


def judge(
    sample: Sample, tool: list[str], runtimes: list[Runtime], folder: Path
) -> list[tuple[str, str, str]]:
    """For each runtime, its name, a verdict and the reason."""
    source, plain, fitted = (folder / f"{name}.onnx" for name in ("source", "plain", "fitted"))
    source.write_bytes(sample.model.SerializeToString())
    command = [*tool, *sample.flags]
    plain_refusal = refusal(command, source, plain)

    def verdict(runtime: Runtime) -> tuple[str, str]:
        before = runtime.complaint(source, sample)

        def after(result: Path) -> str:
            return before if sample.is_saved_in(result) else runtime.complaint(result, sample)

        # Asking for another opset is asking for other operators.
        if not before and "--opset" not in sample.flags and (why := plain_refusal or after(plain)):
            return "broken", f"with no target, {why}"
        if why := refusal([*command, "--target", runtime.name], source, fitted):
            return "refused" if before else "denied", why
        if why := after(fitted):
            return "missed" if before else "broken", why
        return ("repaired", before) if before else ("runs", "")

    return [(runtime.name, *verdict(runtime)) for runtime in runtimes]


def main() -> int:
    import samples  # Not above, so that a runtime's process starts without ONNX Runtime.

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", metavar="PATH", type=Path, nargs="+")
    parser.add_argument("--tool", default="build/rewrite", help="the command line of the tool")
    parser.add_argument("--runtime", action="append", choices=_runtimes.RUNTIMES, help="only this")
    parser.add_argument("--only", metavar="REGEX", default="", help="only samples of such a name")
    parser.add_argument("--verdicts", metavar="FILE", type=Path, help="keep the runtimes' answers")
    parser.add_argument("--repaired", action="store_true", help="also list what the tool repairs")
    parser.add_argument(
        "--strict", action="store_true", help="fail also if one is missed, or refused unexpectedly"
    )
    args = parser.parse_args()

    is_kept = args.verdicts and args.verdicts.exists()
    verdicts = json.loads(args.verdicts.read_text()) if is_kept else {}
    runtimes = [Runtime(name, verdicts) for name in args.runtime or _runtimes.RUNTIMES]
    counts: Counter[tuple[str, str]] = Counter()
    faults = 0
    try:
        with tempfile.TemporaryDirectory() as folder:
            for sample in (s for path in args.paths for s in samples.read(path)):
                if not re.search(args.only, sample.name):
                    continue
                for name, verdict, why in judge(
                    sample, shlex.split(args.tool), runtimes, Path(folder)
                ):
                    counts[name, verdict] += 1
                    expected = ["refused"] if name in sample.refused_for else ["runs", "repaired"]
                    faults += (
                        verdict not in expected if args.strict else verdict in ("denied", "broken")
                    )
                    if verdict not in expected or (args.repaired and why):
                        print(f"{name}: {verdict}: {sample.name}: {why}", flush=True)
    finally:
        if args.verdicts:
            args.verdicts.write_text(json.dumps(verdicts))
    for runtime in runtimes:
        kinds = ("runs", "repaired", "refused", "missed", "denied", "broken")
        tally = ", ".join(f"{counts[runtime.name, kind]} {kind}" for kind in kinds)
        print(f"{runtime.name} {runtime.version}: {tally}")
    return int(faults > 0 or not counts)


if __name__ == "__main__":
    sys.exit(main())
