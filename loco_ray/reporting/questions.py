"""Results on questions as plain text, and the worst questions with their answers side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

from loco_ray.inference.polls import Poll
from loco_ray.model.askings import Asking
from loco_ray.reporting.terminal import metrics_table

_ROWS = ("agreement", "agreement_by.", "all_agree", "accuracy", "pooled_accuracy", "position_bias", "position_shares.")
WORST_SHOWN = 20
_ANSWERS_SHOWN = 3
_WIDTH = 110


def flat_metrics(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """With a dotted key for each kind of change, position, rewrite rule and label."""
    parts = ("agreement_by", "position_shares", "by_rule", "predicted_shares")
    inner = {f"{part}.{key}": value for part in parts for key, value in metrics.get(part, {}).items()}
    return {key: value for key, value in metrics.items() if key not in parts} | inner


def question_table(columns: Mapping[str, Mapping[str, Any]]) -> str:
    flat = {name: flat_metrics(metrics) for name, metrics in columns.items()}
    keys = [
        key for row in _ROWS for key in next(iter(flat.values())) if key.startswith(row) and (key == row or "." in row)
    ]
    unread = [
        f"{metrics['invalid']:,} of {metrics['askings']:,} replies could not be read ({name}). They are in no pair."
        for name, metrics in columns.items()
        if metrics.get("invalid")
    ]
    return "\n".join([metrics_table(flat, keys), *unread])


def side_by_side(stages: Mapping[str, Poll]) -> dict[str, Any]:
    """One question, with what each stage answered to each asking."""
    first = next(iter(stages.values()))
    askings = [
        {
            "question": each.asking.with_context,
            "format": each.asking.format + 1,
            "options": [] if each.asking.in_blank else list(each.asking.options),
            "said": {stage: poll.answers[number].said for stage, poll in stages.items()},
        }
        for number, each in enumerate(first.answers)
    ]
    pooled = {stage: poll.predicted for stage, poll in stages.items()}
    return {"id": first.question.id, "answer": first.question.answer, "pooled": pooled, "askings": askings}


def dispute_summary(total: int, disputed: Sequence[Poll], shown: int = 3) -> str:
    lines = [f"Questions asked: {total:,}. With answers that disagree: {len(disputed):,}."]
    for poll in disputed[:shown]:
        by_answer: dict[str | None, list[Asking]] = {}
        for each in poll.read:
            by_answer.setdefault(each.said, []).append(each.asking)
        lines.append(f"\nQuestion {_one_line(poll.question.id)}:")
        for said, askings in sorted(by_answer.items(), key=lambda each: -len(each[1]))[:_ANSWERS_SHOWN]:
            first = askings[0]
            lines.append(
                f"  {_one_line(said or '')} ({len(askings)} of {len(poll.read)}), as in: {_one_line(first.text)}"
            )
            if first.options and not first.in_blank:
                lines.append(f"      {_one_line(' | '.join(first.options))}")
    return "\n".join(lines)


def _one_line(text: str) -> str:
    """With nothing that a terminal would act on."""
    line = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return line if len(line) <= _WIDTH else f"{line[: _WIDTH - 3]}..."
