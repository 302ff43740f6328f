"""A baseline that never reads the premises, and so shows how much the wording of a question gives away."""

from collections.abc import Sequence

from loco_ray.problems.problem import Problem


def question_only_accuracy(train: Sequence[Problem], test: Sequence[Problem]) -> float | None:
    """Of a logistic regression on the question's words. None where it has no labels to learn, or none to predict."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    train, test = ([problem for problem in some if problem.label and not problem.options] for some in (train, test))
    if len({problem.label for problem in train}) < 2 or not test:
        return None
    words = CountVectorizer(binary=True, token_pattern=r"\w+|\S")
    model = make_pipeline(words, LogisticRegression(max_iter=1000))
    model.fit([problem.question for problem in train], [problem.label for problem in train])
    return float(model.score([problem.question for problem in test], [problem.label for problem in test]))
