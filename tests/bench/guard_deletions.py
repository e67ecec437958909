"""Measures lint by deleting each guard of each built-in rule in turn.

A deletion counts as making its rule wrong unless harmless_deletions.tsv says why it does not.
The exit status is 1 if a wrong one is proved, or if the measurement is unsound.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

HERE = Path(__file__).resolve().parent
CONTINUATION = re.compile(r"\n\s*(?=(and|or|if|else)\b)")
STRING_OR_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|#.*""")

Rule = dict[str, Any]


@dataclass
class Variant:
    """A rule without one guard, or with all of them if `guard` is empty."""

    rule_id: str
    guard: str
    rule: Rule
    status: str = "not loaded"
    proved: bool = False
    diagnostics: list[dict[str, Any]] = field(default_factory=list)

    @property
    def key(self) -> tuple[str, str]:
        return self.rule_id, self.guard

    @property
    def id(self) -> str:
        # The id seeds the search, so it must not depend on the other guards or rules.
        return f"{self.rule_id}-x{zlib.crc32(self.guard.encode()):08x}"

    @property
    def caught(self) -> bool:
        return any(found["code"] == "counterexample" for found in self.diagnostics)


def statements(where: str | list[str]) -> Iterator[str]:
    """Each condition or `let` on one line. One goes on in brackets, and before `and` or the like."""
    text = where if isinstance(where, str) else "\n".join(where)
    text = STRING_OR_COMMENT.sub(lambda found: found[1] or "", text)
    pending = ""
    for line in CONTINUATION.sub(" ", text).splitlines():
        pending += " " + line
        bare = STRING_OR_COMMENT.sub("", pending)
        if pending.strip() and sum(map(bare.count, "([")) == sum(map(bare.count, ")]")):
            yield " ".join(pending.split())
            pending = ""
    if pending.strip():
        raise ValueError(f"unbalanced brackets in: {pending}")


def variants_of(original: Rule) -> Iterator[Variant]:
    """The whole rule, as a control for false alarms, and then each deletion."""
    rule = original | {"tests": [test for test in original.get("tests", []) if "expect" in test]}

    def variant(guard: str, **changes: Any) -> Variant:
        changed = {key: value for key, value in (rule | changes).items() if value}
        return Variant(rule["id"], guard, changed)

    yield variant("")
    lines = list(statements(rule.get("where", "")))
    for i, line in enumerate(lines):
        if not line.startswith("let "):
            yield variant(line, where="\n".join(lines[:i] + lines[i + 1 :]))
    for name in rule.get("types", {}):
        others = {key: types for key, types in rule["types"].items() if key != name}
        yield variant(f"types: {name}", types=others)
    if "opset" in rule:
        yield variant("opset", opset=None)


def measure(tool: str, path: Path, seed: int) -> list[Variant]:
    pack = yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader)
    variants = [
        variant
        for rule in pack.get("rules", [])
        if "replace" in rule and "assumes" not in rule
        if (pack.get("defaults", {}) | rule).get("numerics") != "lossy"
        for variant in variants_of(rule)
    ]
    if not variants:
        return []
    mutated = path.with_name(f"mutated-{path.name}")
    rules = [variant.rule | {"id": variant.id} for variant in variants]
    mutated.write_text(yaml.safe_dump(pack | {"rules": rules}, sort_keys=False), encoding="utf-8")
    command = [tool, "lint", "--format", "json", "--seed", str(seed), str(mutated)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode not in (0, 1):
        sys.exit(f"lint ended with status {result.returncode} on {path}:\n{result.stderr}")
    mutated.with_suffix(".json").write_text(result.stdout, encoding="utf-8")
    report = json.loads(result.stdout)
    verdicts = {rule["id"]: rule for rule in report["rules"]}
    for variant in variants:
        if verdict := verdicts.get(variant.id):
            variant.status, variant.proved = verdict["status"], verdict["proved"]
        variant.diagnostics = [d for d in report["diagnostics"] if d["rule"] == variant.id]
    return variants


def read_harmless() -> dict[tuple[str, str], str]:
    lines = (HERE / "harmless_deletions.tsv").read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines if line and not line.startswith("#")]
    return {(rule_id, guard): reason for rule_id, guard, reason in rows}


def print_list(title: str, keys: list[tuple[str, str]]) -> None:
    if keys:
        print(f"\n{title}:")
    for rule_id, guard in keys:
        print(f"  {rule_id}\t{guard}")


def summarise(variants: list[Variant], harmless: dict[tuple[str, str], str]) -> bool:
    # Where the whole rule has a counterexample, one without a guard is evidence of nothing.
    broken = [v for v in variants if not v.guard and (v.caught or v.status == "not loaded")]
    broken_ids = {v.rule_id for v in broken}
    deletions = [v for v in variants if v.guard and v.rule_id not in broken_ids]
    wrong = [v for v in deletions if v.key not in harmless]
    caught = sum(v.caught for v in wrong)
    percent = 100 * caught / max(len(wrong), 1)
    print(f"deletions {len(deletions)}\nharmless  {len(deletions) - len(wrong)}")
    print(f"wrong     {len(wrong)}\ncaught    {caught} ({percent:.1f}%)")
    ranges = sum(harmless.get(v.key, "").startswith("range:") for v in deletions)
    strict = 100 * caught / max(len(wrong) + ranges, 1)
    print(f"          {strict:.1f}% if the {ranges} guards of a range count as wrong too")
    disputed = [v.key for v in deletions if v.caught and v.key in harmless]
    proved = [v.key for v in wrong if v.proved]
    print_list("Wrong, and proved", proved)
    print_list("Wrong, and not caught", [v.key for v in wrong if not v.caught and not v.proved])
    print_list("Of those, not loaded", [v.key for v in wrong if v.status == "not loaded"])
    print_list("Labelled harmless, but caught", disputed)
    print_list("Left out, as the whole rule fails", [v.key for v in broken])
    print_list("Labels that match no guard", sorted(harmless.keys() - {v.key for v in variants}))
    return not proved and not broken and not disputed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default="rewrite", help="the rewrite executable")
    parser.add_argument("--rules", type=Path, default=HERE.parents[1] / "rules", help="the packs")
    parser.add_argument("--keep", type=Path, help="a folder for the mutants and lint's reports")
    parser.add_argument("--seed", type=int, default=0, help="of the search")
    parser.add_argument(
        "--packs", nargs="+", default=["*.yaml", "targets/*.yaml"], help="globs under --rules"
    )
    options = parser.parse_args()
    harmless = read_harmless()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if folder.resolve() == options.rules.resolve():
            parser.error("--keep would overwrite the packs")
        shutil.copytree(options.rules, folder, dirs_exist_ok=True)  # For the mutants to import.
        packs = sorted(path for glob in options.packs for path in options.rules.glob(glob))
        variants = [
            variant
            for path in packs
            for variant in measure(
                options.tool, folder / path.relative_to(options.rules), options.seed
            )
        ]
    return 0 if summarise(variants, harmless) else 1


if __name__ == "__main__":
    sys.exit(main())
