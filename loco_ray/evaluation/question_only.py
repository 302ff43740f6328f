"""A baseline that never reads the premises, and so shows how much the wording of a question gives away."""

from collections.abc import Sequence

from loco_ray.data.questions.question import Question


def question_only_accuracy(train: Sequence[Question], test: Sequence[Question]) -> float | None:
    """Of a logistic regression on the question's words. None where it has no labels to learn, or none to predict."""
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
