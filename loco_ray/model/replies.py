"""Which choice a reply in free text makes."""

import re
from collections.abc import Sequence

THINKING_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
"""What opens a model's thinking, and what closes it."""

_OPENING, _CLOSING = ("|".join(map(re.escape, marks)) for marks in (THINKING_MARKS, THINKING_MARKS.values()))
# Many chat templates write the opening mark themselves, so a reply may have only the closing one.
_THINKING = re.compile(rf"\A.*(?:{_CLOSING})|(?:{_OPENING}).*", re.DOTALL)
_EMPHASIS = re.compile(r"[*_`#]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_VERDICT = re.compile(r"\banswer\s*(?::|is\b:?)\s*([^.\n]*)", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.!?;:\n]|,(?= *(?:it|the|this)\b)|\b(?:so|but|because|therefore|thus|hence)\b", re.I)
_DOUBT_BEFORE = re.compile(
    r"\b(not|no|never|neither|nor|cannot|if|whether|unless|than|unlikely|may|might|could)\b|n['\u2019]t\b", re.I
)
_DOUBT_AFTER = re.compile(r"\)?(\?| (is|was|would be) (not|wrong|incorrect|false)\b| (isn|can)['\u2019]t| cannot\b)")
# "A fox is ..." opens with an article, "A is right" with an option.
_NOUN_PHRASE = re.compile(r" +(?!(?:is|was|and|or|because|since|seems|must|would|could)\b)\w")
_OPENING_LABEL = re.compile(r"[\s(\[]*(\w)(?:[)\]]|[.:,](?!\w)| -|(?=\n))[.:]? *(.*)", re.DOTALL)


def without_thinking(reply: str) -> str:
    return _THINKING.sub("", reply)


def has_thinking(reply: str) -> bool:
    """A model that is told not to think still writes the marks, with nothing between them."""
    return any(re.sub(f"{_OPENING}|{_CLOSING}", "", part).strip() for part in _THINKING.findall(reply))


def opening_choice(reply: str, choices: Sequence[str]) -> str | None:
    """The choice that opens a reply and stands apart from the rest: "No, it is not", and not "No doubt"."""
    text = _EMPHASIS.sub("", reply)
    for choice in sorted(choices, key=len, reverse=True):
        label = re.escape(_EMPHASIS.sub("", choice))
        if re.match(rf"[\s\"']*{label}[\"']? *([.,!;:(\n\u2013\u2014]|- |$)", text, re.IGNORECASE):
            return choice
    return None


def read_choice(reply: str, choices: Sequence[str]) -> str | None:
    """By whole words. None where the reply names no choice, only denies or doubts one, or names several."""
    text = _EMPHASIS.sub("", without_thinking(reply)).strip()
    opening = _SENTENCE_END.split(text)[0]
    stated = _alone(opening, choices)
    for verdict in _VERDICT.finditer(text):
        stated |= _alone(verdict[1], choices) or _asserted(verdict[1], choices)
    found = stated or _asserted(text, choices)
    return found.pop() if len(found) == 1 else None


def read_option(
    reply: str, options: Sequence[str], labels: Sequence[str], wants_label: bool = False, is_cut: bool = False
) -> str | None:
    """The option that a reply names by its label or its text. None if it names none or several, or the two differ."""
    text, by_label = without_thinking(reply).strip(), dict(zip(labels, options, strict=True))
    labelled = {by_label[label] for label in _alone(_EMPHASIS.sub("", text), labels)}
    spelt = {text} & set(options) or _alone(text, options) or _alone(_EMPHASIS.sub("", text), options)
    found = labelled if labelled and wants_label else labelled | spelt
    if not found and (opening := _OPENING_LABEL.fullmatch(_EMPHASIS.sub("", text))) and opening[1] in by_label:
        is_listing = any(line[:2] in (f"{other}.", f"{other})") for line in opening[2].splitlines() for other in labels)
        own = by_label[opening[1]]
        if not is_listing and (not (after := _alone(opening[2].partition("\n")[0], options)) or own in after):
            verdicts = [read_choice(each[0], labels) for each in _VERDICT.finditer(opening[2])]
            found = {own, *(by_label[label] for label in verdicts if label)}
    elif not found and not is_cut:  # What was cut off may be thinking whose closing mark never came.
        label = read_choice(text, labels)
        found = {by_label[label]} if label else {read_choice(text, options) or ""}
    return (found.pop() or None) if len(found) == 1 else None


def _alone(text: str, choices: Sequence[str]) -> set[str]:
    bare = text.strip(" .!()[]\"'").casefold()
    return {choice for choice in choices if choice.casefold() == bare}


def _asserted(text: str, choices: Sequence[str]) -> set[str]:
    found = set()
    for choice in choices:
        is_letter = len(choice) == 1
        pattern = re.compile(rf"(?<![\w-])(?<!\w['\u2019]){re.escape(choice)}(?![\w-])", 0 if is_letter else re.I)
        for mention in pattern.finditer(text):
            before, after = _CLAUSE_END.split(text[: mention.start()])[-1], text[mention.end() :]
            is_word = _NOUN_PHRASE.match(after) and (choice in ("a", "I") or (choice == "A" and not before.strip()))
            if not (is_word or _DOUBT_BEFORE.search(before) or _DOUBT_AFTER.match(after)):
                found.add(choice)
    return found
