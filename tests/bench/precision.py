"""Smaller numbers beside ONNX Runtime's quantisers and onnxconverter-common."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import peers
from judge import load_feeds, open_session, outputs
from measure import Command, Cost, interleaved_medians, run_once
from settings import Settings

from report import Report, duration, table

OURS_AND_RIVALS = {
    "--quantize int8": "quantize_dynamic",
    "--quantize int4": "MatMulNBitsQuantizer",
    "--float16": "onnxconverter-common",
}


@dataclass(frozen=True)
class Result:
    cost: Cost
    size: float
    error: float
    time: float


class Subject:
    def __init__(self, settings: Settings, source: Path) -> None:
        self.settings, self.source, self.feeds = settings, source, load_feeds(source)
        self.original = open_session(source, optimise=True)
        self.expected = outputs(self.original, self.feeds)

    def measure(self, command: Command) -> Result:
        cost = run_once(command, self.settings.output)
        session = open_session(self.settings.output, optimise=True)
        error = max(
            float(np.linalg.norm(got - want) / np.linalg.norm(want))
            for got, want in zip(outputs(session, self.feeds), self.expected, strict=True)
        )
        calls = [partial(each.run, None, self.feeds[0]) for each in (self.original, session)]
        rounds = self.settings.runs or max(5, int(1.5 / sum(interleaved_medians(calls, 1))))
        before, after = interleaved_medians(calls, rounds)
        size = self.settings.output.stat().st_size / self.source.stat().st_size
        return Result(cost, size, error, after / before)

    def ours(self, *flags: str | Path) -> Result:
        line = self.settings.rewrite_command(self.source, "--target", "onnxruntime", *flags)
        return self.measure(line)

    def rival(self, name: str) -> Result | None:
        try:
            return self.measure(peers.command(name, self.source, self.settings.output))
        except Exception:  # noqa: BLE001 (it failed, or the runtime refuses its result)
            return None


def compare(subject: Subject, schemes: list[str]) -> dict[str, Result | None]:
    results: dict[str, Result | None] = {}
    for flags in schemes:
        results[flags] = subject.ours(*flags.split())
        rival = results[OURS_AND_RIVALS[flags]] = subject.rival(OURS_AND_RIVALS[flags])
        others = subject.source.with_suffix(".budget.npz")
        if "int8" in flags and rival and others.exists():
            budget = f"{flags} --max-error {rival.error / 2:.2g}"
            results[budget] = subject.ours(*budget.split(), "--inputs", others)
    return results


def cells(result: Result | None) -> list[str]:
    if not result:
        return ["fails", "", "", "", ""]
    cost = [duration(result.cost.seconds), f"{result.cost.mib:,.0f} MiB"]
    return [*cost, f"{result.size:.0%}", f"{result.error:.2g}", f"{result.time:.2f}"]


def run(settings: Settings) -> Report:
    int8, int4, half = OURS_AND_RIVALS
    plan = {source: [int8, half] for source in settings.models_in("published")}
    for source in settings.models_in("full-size"):
        if source.stem not in ("minilm", "mobilenet_v3", "whisper_encoder"):
            plan[source] = [int8, int4] if "decode" in source.stem else [int8]
    results = {
        (source.stem, name): result
        for source, schemes in plan.items()
        for name, result in compare(Subject(settings, source), schemes).items()
    }
    rows = [[model, f"`{name}`", *cells(result)] for (model, name), result in results.items()]
    header = ["Model", "Tool", "Conversion", "Peak memory", "Size", "Error", "Inference"]
    figures = {" ".join(key): result and asdict(result) for key, result in results.items()}
    return Report([table(header, rows)], figures)
