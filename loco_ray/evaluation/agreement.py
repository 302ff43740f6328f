"""How far the askings of each question agree, and how right they are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations
from typing import Any, NamedTuple

from loco_ray.data.questions.question import NEGATED_CONCLUSION, Question
from loco_ray.english.symmetry import RULES
from loco_ray.evaluation.rates import Rate
from loco_ray.inference.polls import Poll, normalised
from loco_ray.model.askings import LETTERS, Asking
from loco_ray.model.replies import read_choice

QUESTION_KEYS = ("agreement", "all_agree", "accuracy", "pooled_accuracy")
_NEARLY_ALL, _BEYOND_THE_LABELS = 0.8, 0.1


class _Rewrite(NamedTuple):
    """What was said to a question's first wording, and to one that a rule made of it."""

    question: Question
    rule: str
    before: str | None
    after: str | None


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


def problem_metrics(polls: Sequence[Poll]) -> dict[str, Any]:
    """Those of any question, with those of the CCT paper. Its `accuracy` is that of the first wordings."""
    originals = [poll for poll in polls if not poll.question.original.rule]
    labels = _shares(poll.question.label(poll.question.answer) for poll in originals)
    predicted = _shares(poll.question.label(poll.answers[0].said) for poll in originals)
    rewrites = list(_rewrites(polls))
    before = Counter(each.question.label(each.before) for each in rewrites)
    after = Counter(each.question.label(each.after) for each in rewrites)
    alike_by_chance = sum(before[label] * after[label] for label in before if label)
    return {
        **question_metrics(originals),
        **rewrite_rates(polls),
        "chance_contradiction_rate": 1 - alike_by_chance / len(rewrites) ** 2 if rewrites else None,
        "by_rule": {
            rule: _contradictions(own) for rule in RULES if (own := [each for each in rewrites if each.rule == rule])
        },
        "majority_baseline": max(labels.values(), default=None),
        "label_shares": labels,
        "predicted_shares": dict.fromkeys(labels, 0.0) | predicted,
        "invalid": len({(poll.question.id, each.asking) for poll in polls for each in poll.answers if not each.said}),
        "collapsed": bool(labels)
        and any(
            share >= _NEARLY_ALL and share - labels.get(label, 0) > _BEYOND_THE_LABELS
            for label, share in predicted.items()
        ),
    }


def rewrite_rates(polls: Sequence[Poll]) -> dict[str, Any]:
    """An unread reply never helps: it is wrong, it contradicts its partner, and it is no change on a control."""
    originals = [(poll.question, poll.answers[0].said) for poll in polls if not poll.question.original.rule]
    first_said = {(question.id, question.line): said for question, said in originals}
    controls = [
        {first_said[key], poll.answers[0].said}
        for poll in polls
        if poll.question.original.rule == NEGATED_CONCLUSION
        and (key := (poll.question.id, poll.question.line)) in first_said
    ]
    rewrites = list(_rewrites(polls))
    return {
        "accuracy": Rate.of(said == question.answer for question, said in originals if question.answer).as_share(),
        "accuracy_rewrites": Rate.of(
            each.after == each.question.answer for each in rewrites if each.question.answer
        ).as_share(),
        "control_change_rate": Rate.of(None not in said and len(said) == 2 for said in controls).as_share(),
        "contradiction_rate": _contradictions(rewrites),
    }


def constant_answer(polls: Sequence[Poll]) -> dict[str, Any]:
    """What a model scores that always gives one text, or the option at one place of the file, whichever is better."""
    scores = {"agreement": 1.0, "all_agree": 1.0}
    if known := [poll.question for poll in polls if poll.question.answer]:
        places: defaultdict[int, Fraction] = defaultdict(Fraction)
        for question in known:
            for wording in question.wordings if question.options else ():
                places[wording.options.index(question.answer)] += Fraction(1, len(question.wordings))
        best = max([*map(float, places.values()), *Counter(each.answer for each in known).values()]) / len(known)
        scores |= {"accuracy": best, "pooled_accuracy": best}
    return scores


def question_only_accuracy(train: Sequence[Question], test: Sequence[Question]) -> float | None:
    """The accuracy of a logistic regression that never reads the premises. None where it lacks labels."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    train, test = ([each for each in some if each.answer and each.original.asking.is_claim] for some in (train, test))
    if len({problem.answer for problem in train}) < 2 or not test:
        return None
    words = CountVectorizer(binary=True, token_pattern=r"\w+|\S")
    model = make_pipeline(words, LogisticRegression(max_iter=1000))
    model.fit([problem.original.text for problem in train], [problem.answer for problem in train])
    return float(model.score([problem.original.text for problem in test], [problem.answer for problem in test]))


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


def _rewrites(polls: Sequence[Poll]) -> Iterator[_Rewrite]:
    for poll in polls:
        for wording, each in zip(poll.question.wordings[1:], poll.answers[1:], strict=True):
            yield _Rewrite(poll.question, wording.rule, poll.answers[0].said, each.said)


def _contradictions(rewrites: Iterable[_Rewrite]) -> dict[str, Any]:
    return Rate.of(not each.before or each.before != each.after for each in rewrites).as_share()


def _shares(labels: Iterable[str | None]) -> dict[str, float]:
    counts = Counter(filter(None, labels))
    return {label: counts[label] / counts.total() for label in sorted(counts)}


def _words(asking: Asking) -> Asking:
    return asking._replace(options=())


def _is_right(poll: Poll, said: str | None) -> bool:
    """A free answer is right if it asserts the known one, in whole words."""
    answer = poll.question.answer
    if poll.question.options or not said:
        return said == answer
    spellings = {answer, answer.removesuffix(".0")}
    return normalised(said) == normalised(answer) or any(read_choice(said, [each]) is not None for each in spellings)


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
