"""The time and memory that `rewrite` takes on very small and very large models."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import synthetic
from judge import count_nodes
from settings import Settings

from measure import Cost, run_once, typical
from report import Report, duration, table


@dataclass(frozen=True)
class Row:
    work: str
    cost: Cost
    baseline: str = ""
    # Whether the result shows that the work was done.
    done: bool = True


def repeated(settings: Settings, source: Path, runs: int) -> Cost:
    return typical([settings.rewrite(source) for _ in range(settings.runs or runs)])


def beside_copy(settings: Settings, source: Path, bulk: Path, runs: int) -> tuple[Cost, float]:
    """The cost of rewriting `source` and the seconds of copying `bulk`, taken in turns."""
    ours, copies = [], []
    for _ in range(settings.runs or runs):
        copies.append(run_once(["cp", bulk, settings.output], settings.output))
        ours.append(settings.rewrite(source))
    return typical(ours), typical(copies).seconds


def blocks(settings: Settings, nodes: int, shape: str) -> Path:
    return synthetic.cached_blocks(settings.cache / "bench", nodes, shape == "wide")


def simplified(settings: Settings, nodes: int) -> bool:
    return count_nodes(settings.output) <= nodes // synthetic.BLOCK_NODES


def bert_base(settings: Settings) -> Iterator[Row]:
    settings.require_models(["bert_base"])
    source = settings.model("bert_base")
    cost, copy = beside_copy(settings, source, source, 5)
    work = f"bert_base, {source.stat().st_size / 1e6:.0f} MB"
    yield Row(work, cost, f"`cp`: {duration(copy)}")


def written(settings: Settings) -> int:
    return sum(path.stat().st_size for path in settings.scratch.glob(f"{settings.output.stem}.*"))


def external(settings: Settings) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=settings.scratch) as folder:
        source = Path(folder) / "heavy.onnx"
        data = synthetic.write_heavy(source, settings.gigabytes)
        size = data.stat().st_size
        work = f"{size / 1e9:.1f} GB of external data"
        cost, copy = beside_copy(settings, source, data, 1)
        yield Row(work, cost, f"`cp`: {duration(copy)}", written(settings) >= size)
        for flags, share in (
            ("--float16", 0.51),
            ("--quantize int8", 0.3),
            ("--quantize int4", 0.2),
        ):
            cost = settings.rewrite(source, *flags.split())
            yield Row(f"The same, `{flags}`", cost, done=written(settings) <= share * size)
        cost = run_once([settings.build / "rewrite", "inspect", source], None)
        yield Row("The same, `inspect`", cost)


def large(settings: Settings) -> Iterator[Row]:
    for shape in ("chain", "wide"):
        cost = repeated(settings, blocks(settings, 100_000, shape), 3)
        yield Row(f"100,000 nodes, {shape}", cost, done=simplified(settings, 100_000))


def huge(settings: Settings) -> Iterator[Row]:
    for shape in ("chain", "wide"):
        tenth = repeated(settings, blocks(settings, 100_000, shape), 3).seconds
        cost = repeated(settings, blocks(settings, 1_000_000, shape), 3)
        baseline = f"a tenth: {duration(tenth)} ({cost.seconds / tenth:.1f}x)"
        yield Row(f"1,000,000 nodes, {shape}", cost, baseline, simplified(settings, 1_000_000))


def tiny(settings: Settings) -> Iterator[Row]:
    cost = repeated(settings, blocks(settings, 10, "chain"), 11)
    yield Row("Ten nodes", cost)


def idle_rules(settings: Settings) -> Iterator[Row]:
    """The time for a ten-node model stands for loading, and is subtracted on both sides."""
    settings.require_models(["llama"])
    pack = settings.scratch / "idle.yaml"
    synthetic.write_idle_rules(pack, 1000)
    small, llama = blocks(settings, 10, "chain"), settings.model("llama")
    flags: list[list[str | Path]] = [[], ["--add-rules", pack]]
    rounds = [
        [settings.rewrite(source, *extra) for extra in flags for source in (small, llama)]
        for _ in range(settings.runs or 7)
    ]
    load, whole, load_more, whole_more = map(typical, zip(*rounds, strict=True))
    before, after = whole.seconds - load.seconds, whole_more.seconds - load_more.seconds
    baseline = f"without: {duration(before)} ({after / before - 1:+.0%})"
    work = "llama with 1,000 more rules, loading aside"
    yield Row(work, Cost(after, whole_more.mib), baseline)


ROWS: dict[str, Callable[[Settings], Iterator[Row]]] = {
    "tiny": tiny,
    "rules": idle_rules,
    "100k": large,
    "1m": huge,
    "bert_base": bert_base,
    "external": external,
}
SHOWN = ["tiny", "100k", "external"]


def run(settings: Settings) -> Report:
    rows: list[Row] = []
    for name in settings.rows:
        print(f"scale: {name}", file=sys.stderr)
        os.sync()
        rows += ROWS[name](settings)
    cells = [
        [
            row.work if row.done else f"{row.work} (**not done**)",
            duration(row.cost.seconds),
            f"{row.cost.mib:,.0f} MiB",
            row.baseline,
        ]
        for row in rows
    ]
    tables = [table(["Work", "Time", "Peak memory", "For comparison"], cells)]
    return Report(tables, [asdict(row) for row in rows], wrong=not all(row.done for row in rows))
