"""How fast rewritten models run in ONNX Runtime, with its own optimisations on."""

import statistics
from dataclasses import asdict, dataclass
from functools import partial

from judge import agree, load_feeds, open_session, outputs
from measure import interleaved_medians
from settings import Settings

from report import Report, duration, table

VARIANTS = {"rewritten": [], "--opset 23": ["--opset", "23"]}
SECONDS_PER_MODEL = 0.8


@dataclass(frozen=True)
class Result:
    original: float
    variants: dict[str, float]
    differing: list[str]


def compare(settings: Settings, name: str) -> Result:
    source = settings.model(name)
    feeds = load_feeds(source)
    if len(feeds) > 1:  # A dynamic model: add batch 1 and length 1.
        feeds.append({key: array[:1, :1] for key, array in feeds[0].items()})
    original = open_session(source, optimise=True)
    expected = outputs(original, feeds)
    calls, differing = [partial(original.run, None, feeds[0])], []
    for variant, flags in VARIANTS.items():
        settings.rewrite(source, *flags)
        session = open_session(settings.output, optimise=True)
        calls.append(partial(session.run, None, feeds[0]))
        if not agree(expected, outputs(session, feeds)):
            differing.append(variant)
    rounds = settings.runs or max(5, int(SECONDS_PER_MODEL / sum(interleaved_medians(calls, 1))))
    first, *others = interleaved_medians(calls, rounds)
    return Result(first, dict(zip(VARIANTS, others, strict=True)), differing)


def run(settings: Settings) -> Report:
    settings.require_models(settings.models)
    results = {name: compare(settings, name) for name in settings.models}
    rows = [
        [
            name,
            duration(r.original),
            *(f"{duration(s)} ({s / r.original:.2f}x)" for s in r.variants.values()),
            f"**differ**: {', '.join(r.differing)}" if r.differing else "match",
        ]
        for name, r in results.items()
    ]
    means = [
        statistics.geometric_mean(r.variants[variant] / r.original for r in results.values())
        for variant in VARIANTS
    ]
    rows.append(["Geometric mean", "", *(f"{mean:.2f}x" for mean in means), ""])
    tables = [
        (
            "Median time on one thread; below 1.00x is faster than the original. Outputs of "
            "dynamic models are compared at three sizes, one of them batch 1 and length 1."
        ),
        table(["Model", "original", *VARIANTS, "Outputs"], rows),
    ]
    figures = {name: asdict(result) for name, result in results.items()}
    return Report(tables, figures, wrong=any(r.differing for r in results.values()))
