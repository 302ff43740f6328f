"""An audit's contradictions as plain text."""

from collections import Counter
from collections.abc import Mapping, Sequence

from loco_ray.records import Belief

Contradiction = Mapping[str, str]

_SHOWN, _LISTED = 6, 50
_NEGATION = "negation"


def contradiction_summary(contradictions: Sequence[Contradiction], beliefs: Sequence[Belief]) -> str:
    """How many there are, and a few of them."""
    subjects = len({(belief.group, name) for belief in beliefs for name in belief.row.arguments if name})
    lines = [f"Subjects asked about: {subjects:,}. Contradictions: {len(contradictions):,}."]
    broken = [each for each in contradictions if each["kind"] != _NEGATION]
    if broken:
        lines += ["", f"A rule is broken in {len(broken):,}:"]
        lines += [f"  {_in_words(each)}  [{each['rule']}]" for each in _varied(broken, _SHOWN)]
    alike = [each for each in contradictions if each["kind"] == _NEGATION]
    if alike:
        lines += ["", f"A sentence and its negation get the same answer in {len(alike):,}:"]
        lines += [f"  {_in_words(each)}" for each in _varied(alike, _SHOWN // 2)]
    if unanswered := sum(belief.abstained for belief in beliefs):
        lines += ["", f"{unanswered:,} of the {len(beliefs):,} statements got no answer, and are left out."]
    if unpaired := sum(belief.p_negated is None and not belief.abstained for belief in beliefs):
        lines += ["", f"{unpaired:,} of the {len(beliefs):,} statements have no answer to their negation."]
    return "\n".join(lines)


def breach_list(contradictions: Sequence[Contradiction]) -> str:
    """The rows of a table that break its policy."""
    lines = [f"Rows that break the policy: {len({each['subject'] for each in contradictions}):,}."]
    lines += ["  {subject}: {contradiction}  [{rule}]".format(**each) for each in contradictions[:_LISTED]]
    return "\n".join(lines + ["  --json lists the rest."] * (len(contradictions) > _LISTED))


def _in_words(contradiction: Contradiction) -> str:
    if contradiction["excerpt"]:
        return f"“{contradiction['excerpt']}” {contradiction['contradiction']}"
    return contradiction["contradiction"]


def _varied(contradictions: Sequence[Contradiction], count: int) -> list[Contradiction]:
    """Each is of the rule, and then the subject, that has been shown least."""
    rules = Counter[str]()
    subjects = Counter[str]()
    waiting = list(contradictions)
    chosen: list[Contradiction] = []
    while waiting and len(chosen) < count:
        best = min(waiting, key=lambda each: (rules[each["rule"]], subjects[each["subject"]]))
        waiting.remove(best)
        chosen.append(best)
        rules[best["rule"]] += 1
        subjects[best["subject"]] += 1
    return chosen
