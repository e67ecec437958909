"""`rewrite lint`, which forks and so runs as a program of its own."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from ._installation import PROGRAM, Error, program_environment
from ._words import Packs, listed, split_packs, words_of


class Diagnostic(dict[str, Any]):
    """One of lint's JSON diagnostics, whose keys are attributes too."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}"
        detail = f"\n{self.detail}" if self.detail else ""
        return f"{place}: {self.severity}: {self.message} [{self.code}]{detail}"


def lint(
    *packs: Packs,
    strict: bool = False,
    require_proof: bool = False,
    depth: int = 1,
    seed: int = 0,
    only: Any = None,
    set: Any = None,
    runtime: Any = None,
    notes: bool = False,
) -> list[Diagnostic]:
    """The errors and warnings for packs, given as files, folders or text. Empty if all is well."""
    paths, texts = split_packs([pack for each in packs for pack in listed(each)])
    flags = [f"--depth={depth}", f"--seed={seed}", *(["--strict"] if strict else [])]
    flags += ["--require-proof"] if require_proof else []
    for flag, text in words_of({"only": only, "set": set, "runtime": runtime}):
        flags.append(f"--{flag}={text}")
    with tempfile.TemporaryDirectory() as scratch:
        names = {}
        for number, text in enumerate(texts, 1):
            paths.append(Path(scratch, f"{number}.yaml"))
            paths[-1].write_text(text, "utf-8")
            names[str(paths[-1])] = f"<text {number}>"
        done = subprocess.run(
            [PROGRAM, "lint", "--format=json", *flags, "--", *paths],
            env=program_environment(),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    if done.returncode not in (0, 1):
        raise Error(done.stderr.strip())
    return [
        Diagnostic(found, file=names.get(found["file"], found["file"]))
        for found in json.loads(done.stdout)["diagnostics"]
        if notes or found["severity"] != "note"
    ]
