"""Problems, and a model's answers to them, written out by hand."""

from loco_ray.data.questions.question import Question, Wording
from loco_ray.inference.polls import polls
from loco_ray.records import LABELS
from loco_ray.scorers.questions import Answered


def problem(*premises, question="C.", label="true", options=LABELS, id="id", rule=""):
    return Question(id, (Wording(question, "\n".join(premises), options, rule=rule),), label)


def with_rewrites(original, **texts):
    """With a wording for each rule, whose conclusion is the text."""
    rewrites = (original.original._replace(text=text, rule=rule) for rule, text in texts.items())
    return Question(original.id, (original.original, *rewrites), original.answer)


def answered(problems, said):
    """`said` has a list for each problem, with the answer to each of its wordings."""
    answers = [
        [
            Answered(wording.asking, answer, {option: float(option == answer) for option in wording.options})
            for wording, answer in zip(each.wordings, own, strict=True)
        ]
        for each, own in zip(problems, said, strict=True)
    ]
    return polls(problems, answers, None)
