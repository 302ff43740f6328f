"""Decisions on ShARC's rules. It has no formulas, so each is fitted to the rule's own turns, as an owner's stand-in."""

import json
import random
import re
import sys
from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np

from loco_ray.api.models import model_for
from loco_ray.records import Case, Unwritten

NLI, WRITER = "cross-encoder/nli-deberta-v3-xsmall", "google/flan-t5-base"
MOST_CONDITIONS, LEAST_FIT = 8, 0.9
Turn = dict[str, Any]


def answers(turn: Turn, *parts: str) -> dict[str, bool]:
    listed = [each for part in parts for each in turn[part] if "follow_up_question" in each]
    return {each["follow_up_question"]: each["follow_up_answer"].lower() == "yes" for each in listed}


def spelt_alike(turns: list[Turn]) -> list[Turn]:
    """Questions that differ only in case or a question mark are one condition."""
    first: dict[str, str] = {}
    for each in (each for turn in turns for each in turn["history"] + turn["evidence"]):
        if question := each.get("follow_up_question"):
            each["follow_up_question"] = first.setdefault(question.lower().strip(" ?"), question)
    return turns


def truth(turn: Turn) -> str:
    return turn["answer"].lower() if turn["answer"] in ("Yes", "No") else "unknown"


def fitted(turns: list[Turn]) -> tuple[list[str], str] | None:
    """The rule's conditions, and the conjunction or disjunction of them that fits its turns best."""
    known = [answers(turn, "history", "evidence") for turn in turns]
    questions = sorted({each for own in known for each in own})
    if not 0 < len(questions) <= MOST_CONDITIONS:
        return None
    values = np.array([[{True: 1, False: -1, None: 0}[own.get(each)] for each in questions] for own in known])
    wanted = np.array([{"yes": 1, "no": -1, "unknown": 0}[truth(turn)] for turn in turns])

    def fit(way: tuple[str, tuple[int, ...]]) -> float:
        return ((np.min if way[0] == " & " else np.max)(values * way[1], axis=1) == wanted).mean()

    join, signs = best = max(product((" & ", " | "), product((1, -1), repeat=len(questions))), key=fit)
    formula = join.join(f"{'~' * (sign < 0)}c{number}" for number, sign in enumerate(signs))
    return (questions, formula) if fit(best) >= LEAST_FIT else None


def statement(question: str) -> str:
    """Crudely: "Do you own your home?" gives "I own my home."."""
    verb, subject, *rest = question.strip(" ?").split()
    rest = rest if verb.lower() in ("do", "does") else [verb.lower(), *rest]
    text = " ".join([subject, *rest])
    if subject in ("the", "your") and rest[1:]:  # The verb goes after the noun.
        text = " ".join([subject, rest[1], rest[0], *rest[2:]]) if rest[0] == verb.lower() else text
    for old, new in (("you are", "I am"), ("you were", "I was"), ("your", "my"), ("you", "I")):
        text = re.sub(rf"\b{old}\b", new, text)
    return f"{text[0].upper()}{text[1:]}."


def written_decisions(turns: list[Turn]) -> list[str]:
    """The likeliest of three replies, with the rule's text in the prompt."""
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(WRITER)
    model = AutoModelForSeq2SeqLM.from_pretrained(WRITER, dtype=torch.bfloat16)
    words = ["yes", "no", "unknown"]
    tokens = [tokenizer(word)["input_ids"][0] for word in words]
    found = []
    for turn in turns:
        history = " ".join(f"{each} {'Yes' if yes else 'No'}." for each, yes in answers(turn, "history").items())
        prompt = (
            f"Rule: {turn['snippet']}\nScenario: {turn['scenario']}\n{history}\nQuestion: {turn['question']}\n"
            "Answer yes, no, or unknown if more information is needed."
        )
        with torch.inference_mode():
            logits = model(**tokenizer(prompt, return_tensors="pt"), decoder_input_ids=torch.zeros(1, 1).long()).logits
        found.append(words[logits[0, 0, tokens].argmax()])
    return found


def run(path: str, sampled: int = 400) -> None:
    by_rule: dict[str, list[Turn]] = defaultdict(list)
    with open(path, encoding="utf-8") as file:
        for turn in json.load(file):
            by_rule[turn["tree_id"]] += [turn] * (turn["answer"] != "Irrelevant")
    kept = [(turns, *found) for turns in map(spelt_alike, by_rule.values()) if (found := fitted(turns))]
    ways = {
        "history alone": ["history"],
        "history and scenario": ["history"],
        "history and evidence": ["history", "evidence"],
    }
    decided: dict[str, list[str]] = defaultdict(list)
    pool = None
    for turns, questions, formula in kept:
        names = {question: f"c{number}" for number, question in enumerate(questions)}
        predicates = {name: {"text": statement(each), "negated": "Not so."} for each, name in names.items()}
        model = model_for(None, NLI, {"predicates": predicates, "decisions": {"go": formula}})
        model.pool, model.fits_texts = pool, False
        for way, parts in ways.items():
            kinds = [Case if "scenario" in way and turn["scenario"] else Unwritten for turn in turns]
            known = [{names[each]: yes for each, yes in answers(turn, *parts).items()} for turn in turns]
            cases = [kind.about("", own, turn["scenario"]) for kind, own, turn in zip(kinds, known, turns, strict=True)]
            decided[way] += [each.cells[0] for each in model.decide(cases)]
        pool = model.pool
    turns = [turn for own, *_ in kept for turn in own]
    right = {way: np.array(own) == list(map(truth, turns)) for way, own in decided.items()}
    sample = random.Random(0).sample(range(len(turns)), sampled)
    print(f"{len(kept)} of {len(by_rule)} rules, {len(turns)} turns. All turns, and a sample of {sampled}:")
    for way, own in right.items():
        print(f"{way}: {own.mean():.3f}, {own[sample].mean():.3f}", flush=True)
    written = written_decisions([turns[number] for number in sample])
    is_right = np.array(written) == [truth(turns[number]) for number in sample]
    is_settled = np.array([truth(turns[number]) != "unknown" for number in sample])
    print(f"{WRITER}: {is_right.mean():.3f}; it says unknown {written.count('unknown')} times")
    print(f"where the truth is yes or no: {is_right[is_settled].mean():.3f}, of {is_settled.sum()}")


if __name__ == "__main__":
    run(sys.argv[1], *map(int, sys.argv[2:]))
