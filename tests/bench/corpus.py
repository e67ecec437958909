"""`rewrite` beside its peers on the corpus, each as a whole process."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import chart
import numpy as np
import peers
from judge import agree, count_nodes, load_feeds, open_session, outputs
from settings import Settings

from measure import Command, Failed, repeat, run_once, typical
from report import Report, duration, table

MODELS = [
    "bert",
    "bert_dynamo",
    "bert_opset14",
    "gpt2",
    "gpt2_dynamo",
    "llama",
    "llama_dynamo",
    "llama_fp16",
    "mobilenet_v3",
    "resnet18",
    "resnet18_dynamo",
    "swin_t",
    "t5_encoder",
    "vit",
    "vit_dynamo",
    "whisper_encoder",
]


@dataclass(frozen=True)
class Result:
    """After a fault, `nodes` is the count as exported and `seconds` the time that was spent."""

    nodes: int
    seconds: float
    mib: float
    fault: str = ""


Results = dict[str, dict[str, Result]]  # By model, then by tool.


def command(settings: Settings, tool: str, source: Path) -> Command:
    if tool == "rewrite":
        return settings.rewrite_command(source)
    return peers.command(tool, source, settings.output)


def find_fault(source: Path, result: Path, expected: Sequence[np.ndarray]) -> str:
    try:
        actual = outputs(open_session(result, optimise=False), load_feeds(source))
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
        return f"does not run: {' '.join(str(error).split())[-160:]}"
    return "" if agree(expected, actual) else "outputs differ"


def attempt(settings: Settings, tool: str, source: Path, expected: Sequence[np.ndarray]) -> Result:
    line, output = command(settings, tool, source), settings.output
    try:
        cost = typical(repeat(lambda: run_once(line, output, settings.timeout), settings.runs))
        fault = find_fault(source, output, expected)
    except Failed as failure:
        cost, fault = failure.cost, str(failure)
    return Result(count_nodes(source if fault else output), cost.seconds, cost.mib, fault)


def total(results: Results, tool: str) -> Result:
    own = [by_tool[tool] for by_tool in results.values()]
    return Result(sum(r.nodes for r in own), sum(r.seconds for r in own), max(r.mib for r in own))


def totals_table(results: Results, totals: dict[str, Result], exported: int) -> str:
    rows = [["As exported", f"{exported:,}", "", "", "", ""]]
    rows += [
        [
            f"{tool} {version(tool)}" if tool in peers.PEERS else tool,
            f"{result.nodes:,}",
            duration(result.seconds),
            f"{result.seconds / totals['rewrite'].seconds:.1f}x",
            f"{result.mib:,.0f} MiB",
            f"{sum(not by_tool[tool].fault for by_tool in results.values())} of {len(results)}",
        ]
        for tool, result in totals.items()
    ]
    return table(["Tool", "Nodes left", "Time", "Relative", "Peak memory", "Outputs match"], rows)


def models_table(results: Results, exported: dict[str, int]) -> str:
    rows = []
    for name, by_tool in results.items():
        ours = by_tool["rewrite"]
        row = [name, f"{exported[name]:,}", "fails" if ours.fault else f"{ours.nodes:,}"]
        sound = {tool: r for tool, r in by_tool.items() if tool != "rewrite" and not r.fault}
        if not sound:
            rows.append([*row, "all fail", duration(ours.seconds), "all fail", ""])
            continue
        nodes, smallest = min((r.nodes, tool) for tool, r in sound.items())
        seconds, fastest = min((r.seconds, tool) for tool, r in sound.items())
        row += [f"{nodes:,} ({smallest})", duration(ours.seconds)]
        rows.append([*row, f"{duration(seconds)} ({fastest})", f"{seconds / ours.seconds:.1f}x"])
    header = ["Model", "Exported", "Nodes left", "Best peer", "Time", "Fastest peer", "Speed-up"]
    return table(header, rows)


def run(settings: Settings) -> Report:
    settings.require_models(settings.models)
    tools = ["rewrite", *settings.peers]
    results: Results = {}
    for name in settings.models:
        print(f"corpus: {name}", file=sys.stderr)
        source = settings.model(name)
        expected = outputs(open_session(source, optimise=False), load_feeds(source))
        results[name] = {tool: attempt(settings, tool, source, expected) for tool in tools}

    exported = {name: count_nodes(settings.model(name)) for name in results}
    totals = {tool: total(results, tool) for tool in tools}
    tables = [
        totals_table(results, totals, sum(exported.values())),
        models_table(results, exported),
    ]
    faults = [
        [tool, name, result.fault.replace("|", "/")]
        for name, by_tool in results.items()
        for tool, result in by_tool.items()
        if result.fault
    ]
    if faults:
        tables.append("These count with their nodes as exported and the time that was spent:")
        tables.append(table(["Tool", "Model", "Fault"], faults))
    # A partial run must not replace the published chart.
    if set(results) == set(MODELS):
        panels: dict[str, list[float]] = {
            "Nodes left": [r.nodes for r in totals.values()],
            "Time (s)": [r.seconds for r in totals.values()],
            "Peak memory (MiB)": [r.mib for r in totals.values()],
        }
        chart.draw(settings.chart, tools, panels)
    figures = {
        name: {"exported": exported[name], **{tool: asdict(r) for tool, r in by_tool.items()}}
        for name, by_tool in results.items()
    }
    return Report(tables, figures, wrong=any(tool == "rewrite" for tool, _, _ in faults))
