"""Time the fused operators' work in PyTorch, eager and compiled, to set beside gpu_bench."""

import importlib.util
import sys
from collections.abc import Callable
from typing import Any

SKIPPED = 77

FORMULAS: dict[str, Callable[..., Any]] = {
    "Transpose2DCastFP16": lambda a, b, c: a.t().contiguous().half(),
    "Transpose2DCastFP32": lambda a, b, c: a.t().contiguous().float(),
    "AddAdd": lambda a, b, c: a + b + c,
    "MulMul": lambda a, b, c: a * b * c,
    "AddMul": lambda a, b, c: (a + b) * c,
    "MulAdd": lambda a, b, c: a * b + c,
    "SubMul": lambda a, b, c: (a - b) * c,
    "MulSub": lambda a, b, c: a * b - c,
    "MulSigmoid": lambda a, b, c: a * a.sigmoid(),
    "MulMulSigmoid": lambda a, b, c: a * b * b.sigmoid(),
    "NegXplus1": lambda a, b, c: 1 - a,
}


def milliseconds(torch: Any, formula: Callable[..., Any], inputs: list[Any]) -> float:
    times = []
    for _ in range(21):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        formula(*inputs)
        start.record()
        formula(*inputs)
        stop.record()
        stop.synchronize()
        times.append(float(start.elapsed_time(stop)))
    return sorted(times)[10]


def main() -> int:
    torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    if torch is None or not torch.cuda.is_available():
        print("skipped: there is no PyTorch with a GPU")
        return SKIPPED
    for shape in ((8192, 8192), (8191, 4099)):
        print(f"\n{shape[0]} x {shape[1]}; ms eager, ms compiled")
        for dtype, unchanged in ((torch.float32, "FP32"), (torch.float16, "FP16")):
            inputs = [torch.randn(shape, dtype=dtype, device="cuda") for _ in range(3)]
            for name, formula in FORMULAS.items():
                if not name.endswith(unchanged):
                    forms = (formula, torch.compile(formula, dynamic=False))
                    times = " ".join(f"{milliseconds(torch, f, inputs):8.3f}" for f in forms)
                    print(f"{name:<20} {dtype!s:<14} {times}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
