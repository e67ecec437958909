"""`rewrite inspect` and `rewrite compare`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import _native
from ._rewrite import native_options, serialised


class Account(dict[str, Any]):
    """The command's JSON. Printed, it is the command's text."""

    def __init__(self, native: _native.Account) -> None:
        super().__init__(json.loads(native.json))
        self.text = native.text

    def __str__(self) -> str:
        return self.text


@contextmanager
def as_file(model: Any) -> Iterator[Path]:
    if isinstance(model, (str, os.PathLike)):
        yield Path(model)
        return
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(serialised(model))
        yield path


def inspect(model: Any, *, patterns: bool = False) -> Account:
    """The interface, operators, weights and work of a ModelProto, its bytes or its file."""
    with as_file(model) as path:
        return Account(_native.inspect_file(path, patterns))


def compare(a: Any, b: Any, **options: Any) -> Account:
    """Run two models. `differ` tells whether they do, and `first_value` where they part."""
    for keyword in options.keys() - {"inputs", "tolerance", "input_shape", "dim", "runtime"}:
        raise TypeError(f"compare has no option {keyword}")
    with as_file(a) as first, as_file(b) as second:
        return Account(_native.compare_files(first, second, native_options(options)))
