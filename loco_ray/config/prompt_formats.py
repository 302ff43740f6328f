"""The prompt formats that a config can name without defining them."""

from loco_ray.config.model import PromptFormat

PLAIN = "true-false"
Q_AND_A = "q-and-a"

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


def chat_turn(template: str, yes: str = "Yes", no: str = "No") -> PromptFormat:
    return PromptFormat(template=template, positive=yes, negative=no, chat=True)


BUILT_IN = {
    **{f"{yes}-{no}": _zero_shot(yes, no) for yes, no in _LABEL_PAIRS},
    **{f"{yes}-{no}-few-shot": _few_shot(yes, no) for yes, no in _LABEL_PAIRS},
    **{f"{yes}-{no}-cot": _chain_of_thought(yes, no) for yes, no in _LABEL_PAIRS},
    "macaw": PromptFormat(
        template="$answer$ ; $mcoptions$ = (A) Yes. (B) No. ; $question$ = {question}",
        positive="$answer$ = Yes",
        negative="$answer$ = No",
    ),
    Q_AND_A: PromptFormat(template="Q: {question}\nA:", positive=" Yes", negative=" No"),
    "chat": chat_turn("{question}"),
}
