from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, TypeAlias, TypedDict, TypeVar, overload

from typing_extensions import Unpack

from ._inspect import compare as compare
from ._inspect import inspect as inspect
from ._installation import Error as Error
from ._installation import ops_library as ops_library
from ._lint import Diagnostic as Diagnostic
from ._lint import lint as lint

__version__: str

_Model = TypeVar("_Model")
_Path: TypeAlias = str | PathLike[str]
_Paths: TypeAlias = _Path | Iterable[_Path] | None
_Names: TypeAlias = str | Iterable[str] | None

class _Options(TypedDict, total=False):
    rules: _Paths
    add_rules: _Paths
    report: _Paths
    dry_run: bool
    quiet: bool
    target: _Names
    numerics: Literal["exact", "close", "lossy"]
    only: _Names
    disable: _Names
    keep: _Names
    set: Mapping[str, Any]
    max_rewrites: int | None
    opset: int | None
    input_shape: Mapping[str, Iterable[int]]
    dim: Mapping[str, int]
    trust_dim_names: bool
    inline_functions: bool
    unroll: int | None
    from_: _Names
    to: _Names
    expose: _Names
    rename: Mapping[str, str]
    input_type: Mapping[str, str]
    drop_unused_inputs: bool
    freeze_initializers: bool
    quantize: str | None
    calibrate: _Paths | Mapping[str, Any] | Iterable[Mapping[str, Any]]
    tune: bool
    tune_time: float | None
    tuning: _Path | None
    float16: bool
    float16_io: bool
    max_error: float | None
    bench: bool
    bench_dim: Mapping[str, int]
    bench_threads: int | None
    max_growth: int | str | None
    max_fold_bytes: int | None
    external_data: bool
    no_definitions: bool
    check: bool
    inputs: _Paths | Mapping[str, Any]
    tolerance: float | None
    runtime: _Path | None

class Result(Generic[_Model]):
    model: _Model
    report: dict[str, Any]
    summary: str

@overload
def rewrite(  # type: ignore[overload-overlap]
    model: _Path, output: _Path | None = None, **options: Unpack[_Options]
) -> Result[Path | None]: ...
@overload
def rewrite(
    model: _Model, output: _Path | None = None, **options: Unpack[_Options]
) -> Result[_Model]: ...
