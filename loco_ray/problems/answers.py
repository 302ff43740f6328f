"""From a model's outputs on a problem to its answer."""

from collections.abc import Sequence
from string import ascii_uppercase

from loco_ray.problems.problem import Problem
from loco_ray.records import LABELS


def own_answer_distributions(p: Sequence[float]) -> list[list[float]]:
    """Each claim's probabilities that it follows and that it is ruled out, as a distribution over the labels."""
    claims = [[yes * (1 - no), no * (1 - yes), (1 - yes) * (1 - no)] for yes, no in zip(p[::2], p[1::2], strict=True)]
    return [[weight / (sum(claim) or 1) for weight in claim] for claim in claims]


def predicted_label(problem: Problem, distributions: Sequence[Sequence[float]]) -> str:
    """The likeliest label; or, among options, the one likeliest to be true."""
    if problem.options:
        return str(max(range(len(problem.options)), key=lambda option: distributions[option][0]))
    return LABELS[max(range(len(LABELS)), key=distributions[0].__getitem__)]


def chat_question(problem: Problem) -> tuple[str, dict[str, str]]:
    """A zero-shot prompt for a hosted model, and the label that each allowed reply stands for."""
    premises = "\n".join(problem.premises)
    if not problem.options:
        ask = "Given only the premises, is the conclusion true, false or unknown? Reply with that one word."
        return f"Premises:\n{premises}\n\nConclusion: {problem.question}\n\n{ask}", {label: label for label in LABELS}
    lettered = dict(zip(ascii_uppercase, problem.options, strict=False))
    options = "\n".join(f"{letter}) {option}" for letter, option in lettered.items())
    prompt = f"{premises}\n\n{problem.question}\n{options}\n\nReply with the letter of the right option alone."
    return prompt, {letter: str(index) for index, letter in enumerate(lettered)}
