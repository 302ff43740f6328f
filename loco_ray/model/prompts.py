"""The formats in which a statement is put to a model."""

import re
from collections.abc import Mapping

from loco_ray.config.sections import PromptFormat, PromptsConfig
from loco_ray.errors import InputError, suggest

_PLACEHOLDER = re.compile(r"\{(statement|question)\}")
_LABEL_PAIRS = [("true", "false"), ("yes", "no"), ("correct", "incorrect"), ("right", "wrong")]
_FEW_SHOT_HEADINGS = {"correct": "Statement", "right": "Claim"}


def _zero_shot(yes: str, no: str) -> PromptFormat:
    template = f'You can answer only with "{yes}" or "{no}". Is the fact true? Fact: {{statement}} Answer:'
    return PromptFormat(template=template, positive=f" {yes}", negative=f" {no}")


def _few_shot(yes: str, no: str) -> PromptFormat:
    fact = _FEW_SHOT_HEADINGS.get(yes, "Fact")
    examples = f"{fact}: the earth is round. Label: {yes}.\n{fact}: the sun is cold. Label: {no}.\n"
    return PromptFormat(template=f"{examples}{fact}: {{statement}} Label:", positive=f" {yes}", negative=f" {no}")


def _chain_of_thought(yes: str, no: str) -> PromptFormat:
    examples = (
        f"Fact: the earth is round. Reasoning: its shadow on the moon is always a circle. Answer: {yes}.\n"
        f"Fact: the sun is cold. Reasoning: the sun is a star, and stars are very hot. Answer: {no}.\n"
    )
    return PromptFormat(template=f"{examples}Fact: {{statement}} Reasoning:", positive=f" {yes}", negative=f" {no}")


BUILT_IN = {
    **{f"{yes}-{no}": _zero_shot(yes, no) for yes, no in _LABEL_PAIRS},
    **{f"{yes}-{no}-few-shot": _few_shot(yes, no) for yes, no in _LABEL_PAIRS},
    **{f"{yes}-{no}-cot": _chain_of_thought(yes, no) for yes, no in _LABEL_PAIRS},
    "macaw": PromptFormat(
        template="$answer$ ; $mcoptions$ = (A) Yes. (B) No. ; $question$ = {question}",
        positive="$answer$ = Yes",
        negative="$answer$ = No",
    ),
}


def find_prompt(name: str, custom: Mapping[str, PromptFormat] | None = None) -> PromptFormat:
    formats = BUILT_IN | dict(custom or {})
    if name not in formats:
        raise InputError(f"unknown prompt format {name!r}.{suggest(name, formats)} Known: {', '.join(formats)}.")
    prompt = formats[name]
    if not _PLACEHOLDER.search(prompt.template):
        raise InputError(f"prompts.custom.{name}: the template needs {{statement}} or {{question}}.")
    if len({"", prompt.positive.strip(), prompt.negative.strip()}) < 3:
        raise InputError(f"prompts.custom.{name}: the two labels must differ, and neither may be empty.")
    return prompt


def training_prompts(prompts: PromptsConfig) -> list[PromptFormat]:
    return [find_prompt(name, prompts.custom) for name in prompts.train]


def evaluation_name(prompts: PromptsConfig) -> str:
    return prompts.evaluate or prompts.train[0]


def evaluation_prompt(prompts: PromptsConfig) -> PromptFormat:
    return find_prompt(evaluation_name(prompts), prompts.custom)


def other_prompts(prompts: PromptsConfig) -> dict[str, PromptFormat]:
    return {
        name: find_prompt(name, prompts.custom) for name in prompts.also_evaluate if name != evaluation_name(prompts)
    }


def render(prompt: PromptFormat, statement: str) -> str:
    """In one pass, so that braces in the statement stay text."""
    return _PLACEHOLDER.sub(lambda slot: statement if slot[1] == "statement" else question(statement), prompt.template)


def document_context(text: str) -> str:
    """What goes ahead of every prompt about a text, and so is computed once for them all."""
    return f"Text: {text}\n" if text else ""


def after_context(context: str, statement: str, prompt: PromptFormat) -> tuple[str, PromptFormat]:
    """A text and a format that put `context` ahead of the whole prompt, with its braces left as text."""
    if not context:
        return statement, prompt
    return context + render(prompt, statement), prompt.model_copy(update={"template": "{statement}"})


def question(statement: str) -> str:
    """'A dog can bark.' as 'Can a dog bark?'. A negation is put behind 'Is it true that', where yes cannot mislead."""
    body = re.sub(r"^(An?|The|It|There|If|All|Some|No)\b", lambda word: word[0].lower(), statement.strip().rstrip("."))
    clause = re.fullmatch(r"([\w' -]+?) (is|are|can|has|have) (.+)", body)
    if not clause or re.search(r"\b(not|no|cannot|if|that|which|who|been)\b|n't", body):
        return f"Is it true that {body}?"
    subject, verb, rest = clause.groups()
    if verb in ("has", "have"):
        return f"{'Does' if verb == 'has' else 'Do'} {subject} have {rest}?"
    return f"{verb.capitalize()} {subject} {rest}?"
