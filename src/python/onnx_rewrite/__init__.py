"""Rewrites ONNX models from YAML rules. See `rewrite` and `lint`."""

from ._inspect import compare, inspect
from ._installation import Error, ops_library
from ._lint import Diagnostic, lint
from ._native import version as __version__
from ._rewrite import Result, rewrite

__all__ = [
    "Diagnostic",
    "Error",
    "Result",
    "__version__",
    "compare",
    "inspect",
    "lint",
    "ops_library",
    "rewrite",
]
