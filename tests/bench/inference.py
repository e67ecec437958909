"""How fast full-size models run in ONNX Runtime, with its own optimisations on."""

import json
import statistics
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import peers
from judge import agree, load_feeds, open_session, outputs
from settings import Settings

from measure import Failed, interleaved_medians, run_once
from report import Report, duration, table

VARIANTS = {
    "default": [],
    "--opset 23": ["--opset", "23"],
    "--target onnxruntime": ["--target", "onnxruntime"],
}
RIVAL = "transformer optimiser"
SECONDS_PER_MODEL = 5


@dataclass(frozen=True)
class Result:
    seconds: float
    shares: dict[str, float]
    differing: list[str]


def compare(settings: Settings, source: Path) -> Result:
    feeds = load_feeds(source)
    sessions = {"original": open_session(source, optimise=True)}
    expected = outputs(sessions["original"], feeds)
    for variant, flags in VARIANTS.items():
        settings.rewrite(source, *flags)
        sessions[variant] = open_session(settings.output, optimise=True)
    differing = [name for name in VARIANTS if not agree(expected, outputs(sessions[name], feeds))]
    is_transformer = json.loads(source.with_suffix(".json").read_text()) is not None
    rivals = ("Attention", "MultiHeadAttention") if is_transformer else ()
    for rival in rivals:
        with suppress(Failed):
            run_once(peers.command(rival, source, settings.output), settings.output)
            session = open_session(settings.output, optimise=True)
            if agree(expected, outputs(session, feeds)):
                sessions[rival] = session
    calls = [partial(session.run, None, feeds[0]) for session in sessions.values()]
    rounds = settings.runs or max(9, int(SECONDS_PER_MODEL / sum(interleaved_medians(calls, 1))))
    times = dict(zip(sessions, interleaved_medians(calls, rounds), strict=True))
    times[RIVAL] = min((times[name] for name in rivals if name in times), default=times["original"])
    shares = {name: times[name] / times["original"] for name in [*VARIANTS, RIVAL]}
    return Result(times["original"], shares, differing)


def run(settings: Settings) -> Report:
    results = {source.stem: compare(settings, source) for source in settings.models_in("full-size")}
    rows = [
        [
            name,
            duration(r.seconds),
            *(f"{share:.2f}" for share in r.shares.values()),
            f"**differ**: {', '.join(r.differing)}" if r.differing else "match",
        ]
        for name, r in results.items()
    ]
    columns = [*VARIANTS, RIVAL]
    means = [statistics.geometric_mean(r.shares[c] for r in results.values()) for c in columns]
    rows.append(["Geometric mean", "", *(f"{mean:.2f}" for mean in means), ""])
    tables = [
        table(["Model", "Original", *columns, "Outputs"], rows),
        "Median time on one thread, as a share of the original's.",
    ]
    figures = {name: asdict(result) for name, result in results.items()}
    return Report(tables, figures, wrong=any(r.differing for r in results.values()))
