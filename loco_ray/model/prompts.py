"""The formats in which a statement is put to a model."""

import re
from collections.abc import Mapping

from loco_ray.config.model import PromptFormat, PromptsConfig
from loco_ray.config.prompt_formats import BUILT_IN, PLAIN, Q_AND_A, chat_turn
from loco_ray.english.questions import question
from loco_ray.errors import InputError, suggest

_PLACEHOLDER = re.compile(r"\{(statement|question)\}")

VARIED = "varied"
"""In `prompts.train`, it stands for the formats below, and for other wordings and negations of each sentence."""
WIDE = "varied-wide"
"""The same, with many more constructions of denial, which take longer to learn."""

_VARIED_NAMES = (PLAIN, PLAIN, Q_AND_A)  # Twice the one that `predict` will ask in.
_VARIED_CHATS = (
    BUILT_IN["chat"],
    chat_turn('Answer "yes" or "no". {question}', "yes", "no"),
    chat_turn("{question} One word only, please."),
    chat_turn("True or false: {statement}", "True", "False"),
    chat_turn('I read this: "{statement}" Is it right?'),
)
# Many wide denials end in a word such as "false". Without this, a closing instruction is read as one of them.
_WIDE_CHATS = (chat_turn("{statement} Is this statement true, or is it false?", "True", "False"),)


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


def variety(prompts: PromptsConfig) -> str:
    """`WIDE`, `VARIED` or nothing."""
    return next((name for name in (WIDE, VARIED) if name in prompts.train and name not in prompts.custom), "")


def is_varied(prompts: PromptsConfig) -> bool:
    return bool(variety(prompts))


def training_prompts(prompts: PromptsConfig) -> list[PromptFormat]:
    formats: list[PromptFormat] = []
    for name in prompts.train:
        if name and name == variety(prompts):
            formats += [*(find_prompt(each, prompts.custom) for each in _VARIED_NAMES), *_VARIED_CHATS]
            formats += _WIDE_CHATS if name == WIDE else ()
        else:
            formats.append(find_prompt(name, prompts.custom))
    return [under_system(prompt, prompts.system) for prompt in formats]


def under_system(prompt: PromptFormat, system: str) -> PromptFormat:
    """The format with this system prompt in place of its own, if one is given."""
    return prompt.model_copy(update={"system": system}) if system else prompt


def evaluation_name(prompts: PromptsConfig) -> str:
    first = prompts.train[0]
    return prompts.evaluate or (PLAIN if first == variety(prompts) else first)


def evaluation_prompt(prompts: PromptsConfig) -> PromptFormat:
    return under_system(find_prompt(evaluation_name(prompts), prompts.custom), prompts.system)


def other_prompts(prompts: PromptsConfig) -> dict[str, PromptFormat]:
    others = (name for name in prompts.also_evaluate if name != evaluation_name(prompts))
    return {name: under_system(find_prompt(name, prompts.custom), prompts.system) for name in others}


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
