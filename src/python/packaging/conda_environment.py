"""Create a conda environment through py-rattler, for machines that have no conda tool."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import rattler
import yaml  # type: ignore[import-untyped]


def create(specification: Path, prefix: Path) -> None:
    """Does nothing while the specification is unchanged."""
    text, stamp = specification.read_text(), prefix / ".created-from"
    if stamp.exists() and stamp.read_text() == text:
        return
    shutil.rmtree(prefix, ignore_errors=True)
    wanted = yaml.safe_load(text)
    specs = [spec for spec in wanted["dependencies"] if isinstance(spec, str)]
    machine = rattler.VirtualPackage.detect()
    records = asyncio.run(rattler.solve(wanted["channels"], specs, virtual_packages=machine))
    asyncio.run(rattler.install(records, prefix, show_progress=False))
    for section in wanted["dependencies"]:
        if isinstance(section, dict):
            pip = [str(prefix / "bin/python"), "-m", "pip", "install", "--quiet"]
            subprocess.run([*pip, *section["pip"]], check=True)
    stamp.write_text(text)


if __name__ == "__main__":
    create(Path(sys.argv[1]), Path(sys.argv[2]))
