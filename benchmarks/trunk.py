"""Asking 32 sentences about one text of 900 tokens, against padded transformers, which reads the text for each."""

from pathlib import Path
from statistics import median

import torch

from benchmarks.common import Result, race, ratio
from benchmarks.padded import MODEL, PROMPT
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import after_context, document_context

_TEXT_TOKENS, _SENTENCES = 900, 32


def measure(data: Path, rounds: int) -> Result:
    ours, plain = (load_scorer(MODEL.model_copy(update={"fast": fast})) for fast in (True, False))
    start = (data / "wikitext-2" / "test.txt").read_text(encoding="utf-8")[:20_000]
    context = document_context(ours.tokenizer.decode(ours.tokenizer(start)["input_ids"][:_TEXT_TOKENS]))
    asks = [after_context(context, f"This text is about topic {number}.", PROMPT) for number in range(_SENTENCES)]
    questions = ours.encoder.encode([text for text, _ in asks], [prompt for _, prompt in asks])
    ideal = len({question.prompt[:end] for question in questions for end in range(1, len(question.prompt) + 1)})
    computed: list[int] = []
    ours.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: computed.append(ids[0].numel()))
    found: list[float] = []
    expected: list[float] = []
    sides = {
        "ours": lambda: found.extend(ours.score_questions(questions).p),
        "padded": lambda: expected.extend(plain.score_questions(questions).p),
    }
    seconds = race(sides, rounds)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    return {
        "ratio": ratio(seconds["padded"], seconds["ours"]),
        "tokens": sum(computed) / rounds,
        "ideal_tokens": ideal,
        "padded_tokens": sum(len(question.prompt) for question in questions),
        "seconds": median(seconds["ours"]),
    }
