"""What the command line chose, and where things are."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from measure import Cost, run_once

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Settings:
    cache: Path
    scratch: Path
    build: Path
    chart: Path
    timeout: float
    runs: int | None
    models: list[str]
    peers: list[str]
    rows: list[str]
    gigabytes: float
    side: int

    @property
    def output(self) -> Path:
        return self.scratch / "out.onnx"

    def model(self, name: str) -> Path:
        return self.cache / "corpus" / f"{name}.onnx"

    def models_in(self, folder: str) -> list[Path]:
        return sorted((self.cache / folder).glob("*.onnx"))

    def rewrite_command(self, source: Path, *flags: str | Path) -> list[str | Path]:
        return [self.build / "rewrite", source, "-o", self.output, *flags]

    def rewrite(self, source: Path, *flags: str | Path) -> Cost:
        """Rewrite `source` into `output`."""
        return run_once(self.rewrite_command(source, *flags), self.output)

    def require_models(self, names: Iterable[str]) -> None:
        if missing := [name for name in names if not self.model(name).exists()]:
            here, env = Path(__file__).resolve().parent, self.cache / "corpus-env"
            create = f"micromamba create -y -p {env} -f {here / 'corpus-environment.yml'} && "
            raise SystemExit(
                f"The corpus is incomplete. Export it with:\n  {'' if env.exists() else create}"
                f"{env / 'bin/python'} {here / 'export_models.py'} {self.cache / 'corpus'} "
                + " ".join(missing)
            )
