"""Measure `rewrite`, print Markdown tables and save the figures in CACHE/bench/SECTION.json.

Exits 1 if `rewrite` fails or makes a wrong model.
"""

import argparse
import json
import os
import platform
import re
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import corpus
import fused
import inference
import precision
import scale
from peers import PEERS
from settings import ROOT, Settings

from measure import Failed

SECTIONS = {
    "corpus": corpus.run,
    "scale": scale.run,
    "inference": inference.run,
    "precision": precision.run,
    "kernels": fused.run,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    add("--cache", type=Path, required=True, help="the folder that holds the models")
    add("--build", type=Path, default=ROOT / "build", help="the folder that holds rewrite")
    add("--chart", type=Path, default=ROOT / "docs/performance.svg", help="for the whole corpus")
    add("--page", type=Path, help="a Markdown page whose marked tables are to be replaced")
    add("--timeout", type=float, default=60, help="corpus: seconds for each process (default: 60)")
    add("--runs", type=int, help="repetitions of each measurement (default: by its length)")
    add("--models", nargs="+", default=corpus.MODELS, help="corpus: only these")
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="corpus: only these")
    add("--rows", nargs="+", choices=scale.ROWS, default=scale.SHOWN, help="scale: only these")
    add("--gigabytes", type=float, default=6, help="scale: of external data (default: 6)")
    add("--side", type=int, default=4096, help="kernels: of the matrices (default: 4096)")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    return arguments


def describe_machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{named[1] if named else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB, ONNX Runtime {version('onnxruntime')}"
    )


def publish(page: Path, section: str, text: str) -> None:
    """Replace what the page has between the markers of this section, if it has them."""
    start, end = f"<!-- bench {section} -->", "<!-- end -->"
    before, found, rest = page.read_text().partition(start)
    if found:
        page.write_text(f"{before}{start}\n{text}\n{rest[rest.index(end) :]}")


def main() -> int:
    options = vars(parse_arguments())
    sections = options.pop("sections") or list(SECTIONS)
    page = options.pop("page")
    folder = options["cache"] / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    machine = describe_machine()
    print(machine, flush=True)
    wrong = False
    for section in sections:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            try:
                report = SECTIONS[section](Settings(scratch=Path(scratch), **options))
            except Failed as failure:
                print(f"{section}: {failure}", file=sys.stderr)
                wrong = True
                continue
        print(f"\n## {section}", *report.tables, sep="\n\n", flush=True)
        saved = {"machine": machine, "figures": report.figures, "tables": report.tables}
        (folder / f"{section}.json").write_text(json.dumps(saved, indent=1) + "\n")
        if page:
            publish(page, section, f"{report.tables[0]}\n\nMeasured on: {machine}.")
        wrong |= report.wrong
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
