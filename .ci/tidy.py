"""Run clang-tidy on every C++ source of a build folder, one process for each core."""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The environment's compiler searches this folder unasked, so the build never names it.
HEADERS = f"-isystem{sys.prefix}/include"


def tidy(build: Path, source: str) -> bool:
    # The commands are GCC's, which has warnings that Clang does not know.
    extras = [f"--extra-arg={each}" for each in (HEADERS, "-Wno-unknown-warning-option")]
    command = ["clang-tidy", "--quiet", *extras, "-p", str(build), source]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def precompile(entry: dict[str, str]) -> None:
    """Clang cannot read the headers that GCC has precompiled, so it gets its own beside them."""
    header = entry["file"].removesuffix(".cxx")
    flags = shlex.split(entry["command"].split(" -x c++-header")[0])[1:]
    output = ["-fpch-instantiate-templates", "-x", "c++-header", header, "-o", f"{header}.clang"]
    subprocess.run(
        ["clang++-22", "-w", HEADERS, *flags, *output], cwd=entry["directory"], check=True
    )


def main(build: Path) -> int:
    entries = json.loads((build / "compile_commands.json").read_text())
    headers = [entry for entry in entries if "cmake_pch" in entry["file"]]
    for entry in entries:
        entry["command"] = re.sub(
            r"-include (\S*cmake_pch\S*)", r"-include-pch \1.clang", entry["command"]
        )
    commands = build / "tidy"
    commands.mkdir(exist_ok=True)
    (commands / "compile_commands.json").write_text(json.dumps(entries))
    files = {Path(entry["file"]) for entry in entries}
    # A folder's sources are included in one file, and are checked through it. The largest go first.
    ours = [
        f
        for f in files
        if (f.suffix == ".cpp" and build not in f.parents) or f.parent.name == "Unity"
    ]
    sources = [
        str(f) for f in sorted(ours, key=lambda f: (f.parent.name != "Unity", -f.stat().st_size))
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(precompile, headers))
        results = list(pool.map(lambda source: tidy(commands, source), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
