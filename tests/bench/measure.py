"""Time whole processes, and calls within this one."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    mib: float


class Failed(Exception):
    """A process ended with an error or ran out of time."""

    def __init__(self, reason: str, cost: Cost) -> None:
        super().__init__(reason)
        self.cost = cost


def run_once(command: Command, output: Path | None, timeout: float = 600) -> Cost:
    """Run a command that writes `output`, which is removed first with its data files."""
    for path in output.parent.glob(f"{output.stem}.*") if output else ():
        path.unlink()
    launcher = [sys.executable, "-I", "-S", Path(__file__).with_name("launch.py"), str(timeout)]
    done = subprocess.run(
        [*map(str, launcher), *command], capture_output=True, text=True, check=True
    )
    status, seconds, kib = map(float, done.stdout.split())
    cost = Cost(seconds, kib / 1024)
    if status and seconds >= timeout:
        raise Failed(f"not done in {timeout:g} s", cost)
    if status or (output and not output.exists()):
        raise Failed(f"exit {status:.0f}: {' '.join(done.stderr.split())[-160:]}", cost)
    return cost


def repeat(run: Callable[[], Cost], times: int | None) -> list[Cost]:
    """`times` runs, or else up to seven: short runs are noisy, and long ones dear."""
    costs = [run()]
    while len(costs) < (times or 7) and (times or sum(cost.seconds for cost in costs) < 4):
        costs.append(run())
    return costs


def typical(costs: Sequence[Cost]) -> Cost:
    """The median time and the highest peak."""
    return Cost(statistics.median(c.seconds for c in costs), max(c.mib for c in costs))


def interleaved_medians(calls: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Seconds for each call, after a round to warm up. They take turns, in a rotating order."""
    samples: list[list[float]] = [[] for _ in calls]
    for turn in range(rounds + 1):
        for step in range(len(calls)):
            index = (turn + step) % len(calls)
            start = time.perf_counter()
            calls[index]()
            samples[index].append(time.perf_counter() - start)
    return [statistics.median(times[1:]) for times in samples]
