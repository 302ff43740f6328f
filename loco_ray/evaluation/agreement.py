"""How far the askings of each question agree, and how right they are."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from loco_ray.evaluation.rates import Rate
from loco_ray.inference.polls import Poll, normalised
from loco_ray.model.askings import LETTERS, Asking
from loco_ray.model.replies import read_choice

QUESTION_KEYS = ("agreement", "all_agree", "accuracy", "pooled_accuracy")


def question_metrics(polls: Sequence[Poll]) -> dict[str, Any]:
    """A reply that cannot be read is counted under `invalid`. It is no right answer, and is in no pair."""
    pairs = [list(_pairs(poll)) for poll in polls]

    def agreement(*kinds: str) -> dict[str, Any]:
        return Rate.of(agree for own in pairs for kind, agree in own if kind in kinds or not kinds).as_share()

    metrics = {
        "questions": len(polls),
        "askings": sum(len(poll.answers) for poll in polls),
        "invalid": sum(len(poll.answers) - len(poll.read) for poll in polls),
        "agreement": agreement(),
        "agreement_by": {kind: agreement(kind) for kind in ("order", "wording")},
        "all_agree": Rate.of(all(agree for _, agree in own) for own in pairs if own).as_share(),
        **_positions(polls),
    }
    if known := [poll for poll in polls if poll.question.answer]:
        metrics["accuracy"] = Rate.of(_is_right(poll, each.said) for poll in known for each in poll.answers).as_share()
        metrics["pooled_accuracy"] = Rate.of(_is_right(poll, poll.predicted) for poll in known).as_share()
    return metrics


def constant_answer(polls: Sequence[Poll]) -> dict[str, Any]:
    """What a model scores that always gives one text, or the option at one place of the file, whichever is better."""
    scores = {"agreement": 1.0, "all_agree": 1.0}
    if known := [poll.question for poll in polls if poll.question.answer]:
        places = Counter(each.options.index(each.answer) for each in known if each.options)
        best = max([*places.values(), *Counter(each.answer for each in known).values()]) / len(known)
        scores |= {"accuracy": best, "pooled_accuracy": best}
    return scores


def disputed(polls: Sequence[Poll]) -> list[Poll]:
    """Those whose askings disagree, the worst first."""
    rates = [(Rate.of(agree for _, agree in _pairs(poll)), poll) for poll in polls]
    split = [(rate.count / rate.total, poll) for rate, poll in rates if rate.count < rate.total]
    return [poll for _, poll in sorted(split, key=lambda each: each[0])]


def _pairs(poll: Poll) -> Iterator[tuple[str, bool]]:
    """For each pair of readable askings: what changed between them, and whether they agree."""
    for one, other in combinations(poll.read, 2):
        changed = {
            "wording": _words(one.asking) != _words(other.asking),
            "order": one.asking.options != other.asking.options,
        }
        yield " and ".join(kind for kind in changed if changed[kind]), poll.agree(one.said, other.said)


def _words(asking: Asking) -> Asking:
    return asking._replace(options=())


def _is_right(poll: Poll, said: str | None) -> bool:
    """A free answer is right if it asserts the known one, in whole words."""
    answer = poll.question.answer
    if poll.question.options or not said:
        return said == answer
    return normalised(said) == normalised(answer) or read_choice(said, [answer]) is not None


def _positions(polls: Sequence[Poll]) -> dict[str, Any]:
    """How often each letter is chosen, and by how much the favourite passes what the same choices would give it."""
    chosen: Counter[int] = Counter()
    expected: defaultdict[int, float] = defaultdict(float)
    for poll in polls:
        listed = [each for each in poll.read if not each.asking.in_blank]
        orders = [each.asking.options for each in listed]
        if len(set(orders)) > 1:
            for each in listed:
                chosen[each.asking.options.index(each.said or "")] += 1
                for order in orders:
                    expected[order.index(each.said or "")] += 1 / len(orders)
    if not (total := chosen.total()):
        return {}
    return {
        "position_shares": {LETTERS[place]: chosen[place] / total for place in sorted(expected)},
        "position_bias": round(max(0.0, *(chosen[place] - expected[place] for place in expected)) / total, 12),
    }
