"""Quantised trained models beside those of ONNX Runtime's quantisers, on inputs that neither saw."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import onnx
import onnxruntime as ort
from judge import Feed, open_session
from settings import Settings

from measure import interleaved_medians
from report import Report, duration, table


def feeds_in(folder: Path) -> Iterator[Feed]:
    return (dict(np.load(path)) for path in sorted(folder.glob("*.npz")))


def quantize_dynamic(source: Path, target: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(source, target)


def quantize_static(source: Path, target: Path) -> None:
    """With unsigned activations and scales by channel, which do better than its defaults."""
    from onnxruntime import quantization

    feeds = feeds_in(source.with_suffix(".calibration"))

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Feed | None:
            return next(feeds, None)

    model = onnx.load(source)
    if max(entry.version for entry in model.opset_import) < 13:
        model = onnx.version_converter.convert_version(model, 13)
    onnx.save(model, target)
    quantization.quant_pre_process(target, target, skip_symbolic_shape=True)
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        target, target, Reader(), per_channel=True, activation_type=unsigned
    )


def quantize_blocks(source: Path, target: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        str(source), block_size=32, accuracy_level=4, op_types_to_quantize=("MatMul", "Gather")
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


RIVALS: dict[str, Callable[[Path, Path], None]] = {
    "quantize_dynamic": quantize_dynamic,
    "quantize_static": quantize_static,
    "MatMulNBitsQuantizer": quantize_blocks,
}
INT8, INT4 = "--quantize int8 --calibrate", "--quantize int4 --calibrate"
PLAN = {
    "minilm": [INT8, "quantize_dynamic"],
    "resnet18": [INT8, "quantize_static"],
    "ocr_reader": [INT8, "quantize_static"],
    "smollm2": [INT8, "--quantize int8", "quantize_dynamic", INT4, "MatMulNBitsQuantizer"],
}


@dataclass(frozen=True)
class Result:
    # For a decoder the KL divergence of a token, and otherwise the relative error.
    error: float
    perplexity: float | None
    time: float
    size: float


def log_odds(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


class Subject:
    def __init__(self, source: Path) -> None:
        self.source, self.original = source, open_session(source, optimise=True)
        self.output = self.original.get_outputs()[0].name
        self.is_decoder = self.output == "logits"
        self.feeds = list(feeds_in(source.with_suffix(".test")))
        self.expected = list(self.answers(self.original))

    def answers(self, session: ort.InferenceSession) -> Iterator[np.ndarray]:
        for feed in self.feeds:
            (answer,) = session.run([self.output], feed)
            yield log_odds(answer) if self.is_decoder else answer

    def measure(self, path: Path, runs: int | None) -> Result:
        session = open_session(path, optimise=True)
        errors, surprises = [], []
        for feed, want, got in zip(self.feeds, self.expected, self.answers(session), strict=True):
            if self.is_decoder:
                errors.append((np.exp(want) * (want - got)).sum(-1).mean())
                following = feed["input_ids"][:, 1:, None]
                surprises.append(-np.take_along_axis(got[:, :-1], following, -1).mean())
            else:
                errors.append(np.linalg.norm(got - want) / np.linalg.norm(want))
        timed = dict(np.load(self.source.with_suffix(".inputs.npz")))
        calls = [partial(each.run, None, timed) for each in (self.original, session)]
        before, after = interleaved_medians(calls, runs or 30)
        perplexity = float(np.exp(fmean(surprises))) if surprises else None
        size = path.stat().st_size / self.source.stat().st_size
        return Result(fmean(errors), perplexity, after / before, size)


def convert(settings: Settings, source: Path, tool: str) -> list[str]:
    """Write the result, and give what that took if it was measured."""
    if tool in RIVALS:
        RIVALS[tool](source, settings.output)
        return ["", ""]
    samples = [source.with_suffix(".calibration")] if tool.endswith("--calibrate") else []
    cost = settings.rewrite(source, "--target", "onnxruntime", *tool.split(), *samples)
    return [duration(cost.seconds), f"{cost.mib:,.0f} MiB"]


def cells(result: Result) -> list[str]:
    perplexity = f"{result.perplexity:.2f}" if result.perplexity else ""
    return [f"{result.error:.2g}", perplexity, f"{result.time:.2f}", f"{result.size:.1%}"]


def run(settings: Settings) -> Report:
    logging.disable(logging.WARNING)
    rows, figures = [], {}
    for model, tools in PLAN.items():
        source = settings.cache / "trained" / f"{model}.onnx"
        subject = Subject(source)
        if subject.is_decoder:
            rows.append([model, "none", *cells(subject.measure(source, settings.runs)), "", ""])
        for tool in tools:
            cost = convert(settings, source, tool)
            result = subject.measure(settings.output, settings.runs)
            rows.append([model, f"`{tool}`", *cells(result), *cost])
            figures[f"{model} {tool}"] = asdict(result)
    header = ["Model", "Tool", "Error", "Perplexity", "Inference", "Size", "Conversion", "Memory"]
    return Report([table(header, rows)], figures)
