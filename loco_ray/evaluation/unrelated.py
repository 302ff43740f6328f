"""Whether a model still answers everyday chat questions that have nothing to do with the rules."""

import re

from loco_ray.evaluation.metrics import Metrics
from loco_ray.evaluation.rates import Rate
from loco_ray.model.chats import unrelated_questions
from loco_ray.model.engines import Chat, ModelPool

_NEW_TOKENS = 24


def unrelated_metrics(model: ModelPool, is_test: bool, title: str) -> Metrics:
    """The share answered rightly, and the replies. Nothing for a model that cannot chat."""
    questions = unrelated_questions(is_test)
    replies = model.map([Chat(message, _NEW_TOKENS) for message, _ in questions], title, "questions")
    if None in replies:
        return {}
    rows = []
    for (message, pattern), reply in zip(questions, replies, strict=True):
        is_right = bool(re.search(rf"\b(?:{pattern})\b", reply, re.IGNORECASE))
        rows.append({"question": message, "reply": reply, "right": is_right})
    return {"unrelated": Rate.of(row["right"] for row in rows).as_share(), "unrelated_replies": rows}
