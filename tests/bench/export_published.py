"""Export models with their published weights, for measuring the error of smaller numbers.

Usage: export_published.py OUT_DIR [NAME...]

Beside what export_full_size.py writes, NAME.budget.npz has other inputs, to meet a budget on. The
speech is synthesised from the sentences below, with the piper voice en_US-ljspeech-medium.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from export_full_size import BATCH, FirstOutput, Inputs, Spec, export
from huggingface_hub import hf_hub_download
from piper import PiperVoice

SENTENCES = [
    "The ferry leaves at seven, unless the wind turns and the harbour master keeps it in.",
    "She measured the flour twice, and still the bread came out as heavy as a brick.",
    "Interest rates rose by a quarter of a point, which few of the analysts had expected.",
    "If the backup fails tonight, restart the server and send me the last lines of the log.",
    "A heron stood in the shallow water for an hour before it caught its first fish.",
    "The museum closes on Mondays, but its garden is open to visitors all through the year.",
    "He had never seen snow, so he woke his sister and they ran outside in their slippers.",
    "Most of the energy in a battery is lost as heat when it is charged too quickly.",
]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
WHISPER_RATE = 16000


def tokens(repository: str, sentences: Sequence[str]) -> Inputs:
    """Two rows of one length, each of all the sentences."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    rows = [" ".join(sentences), " ".join(reversed(sentences))]
    return dict(tokenizer(rows, truncation=True, max_length=64, return_tensors="pt"))


def minilm(sentences: Sequence[str]) -> Spec:
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    return Spec(path, tokens("sentence-transformers/all-MiniLM-L6-v2", sentences), None)


def distilgpt2(sentences: Sequence[str]) -> Spec:
    repository = "distilbert/distilgpt2"
    model = transformers.GPT2LMHeadModel.from_pretrained(repository, use_cache=False)
    text = tokens(repository, sentences)

    class Logits(FirstOutput):
        def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
            return self.model(input_ids=inputs[0], attention_mask=inputs[1]).logits

    inputs = {name: text[name] for name in ("input_ids", "attention_mask")}
    return Spec(Logits(model), inputs, None)


def whisper_tiny(sentences: Sequence[str]) -> Spec:
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", VOICE))
    speech = np.concatenate(
        [part.audio_float_array for part in voice.synthesize(" ".join(sentences))]
    )
    times = np.arange(0, len(speech), voice.config.sample_rate / WHISPER_RATE)
    samples = np.interp(times, np.arange(len(speech)), speech)
    repository = "openai/whisper-tiny"
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(repository)
    inputs = dict(extractor(samples, sampling_rate=WHISPER_RATE, return_tensors="pt"))
    model = FirstOutput(transformers.WhisperModel.from_pretrained(repository).encoder, *inputs)
    return Spec(model, inputs, None, dict.fromkeys([*inputs, "output"], BATCH))


SPECS: dict[str, Callable[[Sequence[str]], Spec]] = {
    "minilm": minilm,
    "distilgpt2": distilgpt2,
    "whisper_tiny": whisper_tiny,
}


@torch.no_grad()
def main(folder: Path, names: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or SPECS:
        others = SPECS[name](SENTENCES[4:]).inputs
        np.savez(folder / f"{name}.budget.npz", **{k: v.numpy() for k, v in others.items()})
        export(SPECS[name](SENTENCES[:4]), folder / f"{name}.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
