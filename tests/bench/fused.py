"""The CPU kernels of the fused operators against ONNX Runtime's unfused graphs."""

import subprocess
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import yaml
from judge import Feed, agree, open_session
from settings import Settings

from measure import interleaved_medians
from report import Report, duration, table

THREADS = (1, 2)
# The inputs and the unfused nodes of each operator.
ELEMENTWISE = {
    "AddAdd": ("abc", "t = Add(a, b)  y = Add(t, c)"),
    "MulMul": ("abc", "t = Mul(a, b)  y = Mul(t, c)"),
    "AddMul": ("abc", "t = Add(a, b)  y = Mul(t, c)"),
    "MulAdd": ("abc", "t = Mul(a, b)  y = Add(t, c)"),
    "SubMul": ("abc", "t = Sub(a, b)  y = Mul(t, c)"),
    "MulSub": ("abc", "t = Mul(a, b)  y = Sub(t, c)"),
    "MulMulAdd": ("abcd", "s = Mul(a, b)  t = Mul(c, d)  y = Add(s, t)"),
    "MulSigmoid": ("a", "s = Sigmoid(a)  y = Mul(a, s)"),
    "MulMulSigmoid": ("ab", "s = Sigmoid(b)  g = Mul(b, s)  y = Mul(a, g)"),
    "NegXplus1": ("a", "k = Constant<value=float {1}>()  one = CastLike(k, a)  y = Sub(one, a)"),
}
# These are built with `rewrite kernels`.
LAST = "last = Constant<value=int64[1] {-1}>()  k = Constant<value=float {0.125}>()  n = CastLike(k, a)"
REDUCING = {
    "RmsNorm": (
        "ab",
        f"""{LAST}  s = Mul(a, a)  m = ReduceMean(s, last)  v = Add(m, n)  r = Sqrt(v)
        u = Div(a, r)  y = Mul(u, b)""",
    ),
    "ResidualNorm": (
        "abc",
        f"""{LAST}  x = Add(a, b)  m = ReduceMean(x, last)  d = Sub(x, m)
        s = Mul(d, d)  q = ReduceMean(s, last)  v = Add(q, n)  r = Sqrt(v)  u = Div(d, r)  y = Mul(u, c)""",
    ),
    "MaskedSoftmax": ("ab", f"{LAST}  s = Mul(a, n)  m = Add(s, b)  y = Softmax<axis=-1>(m)"),
}
DTYPES = {"float": np.float32, "float16": np.float16}


@dataclass(frozen=True)
class Case:
    operator: str
    takes: str
    gives: str
    inputs: str
    nodes: str

    def model(self, side: int) -> onnx.ModelProto:
        shape = f"[{side},{side}]"
        inputs = ", ".join(f"{self.takes}{shape} {name}" for name in self.inputs)
        return onnx.parser.parse_model(
            '<ir_version: 10, opset_import: ["": 18]>'
            f"g ({inputs}) => ({self.gives}{shape} y) {{ {self.nodes} }}"
        )


@dataclass(frozen=True)
class Timing:
    unfused: float
    fused: float
    matches: bool


def cases() -> Iterator[Case]:
    transpose = "t = Transpose<perm=[1,0]>(a)  y = Cast<to={}>(t)"
    yield Case("Transpose2DCastFP16", "float", "float16", "a", transpose.format(10))
    yield Case("Transpose2DCastFP32", "float16", "float", "a", transpose.format(1))
    for operator, (inputs, nodes) in (ELEMENTWISE | REDUCING).items():
        for element in DTYPES:
            yield Case(operator, element, element, inputs, nodes)


def build_reducing_library(settings: Settings) -> Path:
    operators = [
        {
            "domain": "bench",
            "types": {"a": list(DTYPES)},
            "definition": f"{name} ({', '.join(inputs)}) => (y) {{ {nodes} }}",
        }
        for name, (inputs, nodes) in REDUCING.items()
    ]
    pack, library = settings.scratch / "reducing.yaml", settings.scratch / "reducing.so"
    pack.write_text(yaml.safe_dump({"version": 1, "ops": operators}))
    command = [settings.build / "rewrite", "kernels", pack, "-o", library]
    subprocess.run([*map(str, command)], check=True, capture_output=True)
    return library


def write_fused(settings: Settings, case: Case, source: Path) -> None:
    """Without its definition the operator can only run as the library's kernel."""
    if case.operator in REDUCING:
        call = f"y = bench.{case.operator}({', '.join(case.inputs)})"
        model = replace(case, nodes=call).model(settings.side)
        model.opset_import.add(domain="bench", version=1)
        onnx.save(model, settings.output)
        return
    settings.rewrite(source, "--target", "cuda", "--no-definitions")
    if (found := [n.op_type for n in onnx.load(settings.output).graph.node]) != [case.operator]:
        raise SystemExit(f"Expected one {case.operator} for {case.takes}, but got {found}")


def compare(settings: Settings, case: Case, arrays: Feed, library: Path) -> Iterator[Timing]:
    source = settings.scratch / "unfused.onnx"
    onnx.save(case.model(settings.side), source)
    write_fused(settings, case, source)
    feed = {name: arrays[name] for name in case.inputs}
    for threads in THREADS:
        sessions = [
            open_session(source, optimise=True, threads=threads),
            open_session(settings.output, optimise=True, threads=threads, library=library),
        ]
        calls = [partial(session.run, None, feed) for session in sessions]
        # A sample with a prime stride: comparing everything would take longer than measuring.
        want, got = ([call()[0].ravel()[::61].copy()] for call in calls)
        unfused, fused = interleaved_medians(calls, settings.runs or 5)
        yield Timing(unfused, fused, agree(want, got))


def run(settings: Settings) -> Report:
    rng = np.random.default_rng(0)
    values = {name: rng.standard_normal((settings.side,) * 2, np.float32) for name in "abcd"}
    arrays: dict[str, Feed] = {
        element: {name: array.astype(dtype) for name, array in values.items()}
        for element, dtype in DTYPES.items()
    }
    rows, figures, wrong = [], {}, False
    reducing = build_reducing_library(settings)
    for case in cases():
        library = reducing if case.operator in REDUCING else settings.build / "librewrite_ops.so"
        timings = list(compare(settings, case, arrays[case.takes], library))
        row = [case.operator, case.takes]
        for t in timings:
            row += [duration(t.unfused), f"{duration(t.fused)} ({t.unfused / t.fused:.1f}x)"]
        matches = all(t.matches for t in timings)
        wrong |= not matches
        rows.append([*row, "match" if matches else "**differ**"])
        figures[f"{case.operator} {case.takes}"] = dict(zip(THREADS, map(asdict, timings)))
    columns = [
        f"{kind}, {n} thread{'s' * (n > 1)}" for n in THREADS for kind in ("Unfused", "Fused")
    ]
    tables = [
        table(["Operator", "Input", *columns, "Outputs"], rows),
        f"{settings.side} x {settings.side}, median times and speed-ups.",
    ]
    return Report(tables, figures, wrong)
