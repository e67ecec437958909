"""Where the parts of the package are, and what all of its calls share."""

import os
from importlib.util import find_spec
from pathlib import Path

PACKAGE = Path(__file__).parent
PROGRAM = PACKAGE / "rewrite"


class Error(Exception):
    """What the command line would print, and its exit `status`: 1 a finding, 2 bad input."""

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.status = status


def ops_library() -> str:
    """The fused operators, for `SessionOptions.register_custom_ops_library`."""
    return str(PACKAGE / "librewrite_ops.so")


def runtime_folder() -> Path | None:
    """That of the onnxruntime which Python would import."""
    spec = find_spec("onnxruntime")
    return Path(spec.origin).parent if spec and spec.origin else None


def program_environment() -> dict[str, str]:
    folder = runtime_folder()
    z3 = find_spec("z3")
    solver = Path(z3.origin).parent / "lib/libz3.so" if z3 and z3.origin else None
    found = {"REWRITE_Z3": str(solver)} if solver and solver.exists() else {}
    return {"REWRITE_RUNTIME": str(folder or ""), **found, **os.environ}
