"""The main job."""

import html
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from . import _native
from ._installation import Error, runtime_folder
from ._words import Packs, listed, split_packs, words_of

if folder := runtime_folder():
    _native.expect_runtime_in(folder)


class Report(dict[str, Any]):
    """The JSON report. A notebook shows the HTML one."""

    page = ""

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style stays out of the notebook.
        style = "width:100%;height:600px;border:0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.page)}"></iframe>'


@dataclass(frozen=True)
class Result:
    model: Any = field(repr=False)
    report: Report = field(repr=False)
    summary: str

    def __str__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


@cache
def built_in_packs() -> Any:
    return _native.Packs.load([], True, [])


def load_packs(rules: Packs, add_rules: Packs) -> Any:
    paths, texts = split_packs([*listed(rules), *listed(add_rules)])
    if rules is None and not paths and not texts:
        return built_in_packs()
    return _native.Packs.load(paths, rules is None, texts)


def npy_bytes(array: Any) -> bytes:
    import numpy

    file = io.BytesIO()
    numpy.save(file, array)
    return file.getvalue()


@contextmanager
def sample_files(samples: Any) -> Iterator[list[Any]]:
    """Paths stay, and each dict of arrays goes to disk before the next is asked for."""
    is_one = isinstance(samples, (str, os.PathLike, Mapping)) or not isinstance(samples, Iterable)
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for number, sample in enumerate([samples] if is_one else samples, 1):
            is_arrays = isinstance(sample, Mapping)
            paths.append(Path(folder, f"sample {number}.npz") if is_arrays else sample)
            if is_arrays:
                with zipfile.ZipFile(paths[-1], "w") as archive:
                    for name, array in sample.items():
                        archive.writestr(f"{name}.npy", npy_bytes(array))
        if not paths:
            raise Error("error: calibrate has no sample")
        yield paths


def native_options(keywords: dict[str, Any]) -> Any:
    arrays = {}
    if any(isinstance(sample, Mapping) for sample in listed(keywords.get("inputs"))):
        raise TypeError("inputs is one dict of arrays; give several samples as .npz files")
    if isinstance(keywords.get("inputs"), Mapping):
        arrays = {name: npy_bytes(array) for name, array in keywords.pop("inputs").items()}
        keywords["check"] = True
    return _native.Options(words_of(keywords), arrays)


def serialised(model: Any) -> bytes:
    if isinstance(model, (bytes, bytearray, memoryview)):
        return bytes(model)
    if not hasattr(model, "graph") or not hasattr(model, "SerializeToString"):
        raise TypeError(f"a model is a ModelProto, bytes or a path, not {type(model).__name__}")
    try:
        return bytes(model.SerializeToString())
    except Exception as error:  # Each implementation of protobuf has its own.
        hint = "save a model over 2 GiB with external data, and give its path"
        raise Error(f"error: the model cannot be serialised ({error}); {hint}") from error


def default_output(model: Path) -> Path:
    stem = model.stem if model.suffix.lower() in (".onnx", ".onnxtxt") else model.name
    return model.with_name(f"{stem}.rewritten.onnx")


def rewrite_in_memory(model: Any, output: Path | None, packs: Any, options: Any) -> tuple[Any, Any]:
    if output is None:
        data, report = _native.rewrite_bytes(packs, serialised(model), options)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch, "model.onnx")
            source.write_bytes(serialised(model))
            report = _native.rewrite_file(packs, source, output, options)
        data = output.read_bytes()
    is_proto = hasattr(model, "SerializeToString")
    return (type(model).FromString(data) if is_proto else data), report


def rewrite(
    model: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    rules: Packs = None,
    add_rules: Packs = None,
    report: Any = None,
    dry_run: bool = False,
    quiet: bool = True,
    **options: Any,
) -> Result:
    """Rewrite a ModelProto, its bytes or its file. Each flag of the command is a keyword.

    The result's `model` is of the same kind as the argument, which is left as it is. A file is
    written to `output`, or else beside itself as NAME.rewritten.onnx. Raises Error.
    """
    report_files = [Path(path) for path in listed(report)]
    for path in report_files:
        if path.suffix.lower() not in (".json", ".html"):
            raise Error(f"error: {path}: a report is a .json or .html file")
    packs = load_packs(rules, add_rules)
    target = None if dry_run or output is None else Path(output)
    result: Any
    with ExitStack() as stack:
        if options.get("calibrate") is not None:
            options["calibrate"] = stack.enter_context(sample_files(options["calibrate"]))
        settings = native_options(options)
        if isinstance(model, (str, os.PathLike)):
            result = None if dry_run else target or default_output(Path(model))
            done = _native.rewrite_file(packs, Path(model), result or "", settings)
        else:
            result, done = rewrite_in_memory(model, target, packs, settings)
    facts = Report(json.loads(done.json()))
    facts.page = done.html()
    for path in report_files:
        try:
            path.write_text(done.json() if path.suffix.lower() == ".json" else facts.page, "utf-8")
        except OSError as error:
            raise Error(f"error: {path}: cannot write it: {error.strerror}") from error
    if not quiet:
        print(done.text(), end="")
    return Result(result, facts, done.text())
