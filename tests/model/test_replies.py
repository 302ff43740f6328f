import pytest

from loco_ray.model.replies import read_choice

LABELS = ("true", "false", "unknown")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("**True**.", "true"),
        ("The statement is FALSE, not true.", "false"),
        ("Unknown\n\nIt could be true or false.", "unknown"),
        ("The first premise is true.\nAnswer: false", "false"),
        ("<think>true?</think>It does not follow, so it is unknown.", "unknown"),
        ("It could be true, the answer is true.</think>\n\nFalse", "false"),
        ("<think>The answer is true.", None),
        ("[THINK]True. Hmm, no.[/THINK]false", "false"),
        ("[THINK]The answer is true.", None),
        ("<thought>The answer is true.</thought>False", "false"),
        ("<|channel|>analysis<|message|>True?<|end|><|start|>assistant<|channel|>final<|message|>false", "false"),
        ("That is untrue.", None),
        ("It is not true.", None),
        ("It isn't necessarily false.", None),
        ("I cannot tell whether it is true.", None),
        ("The answer is true or false.", None),
        ("True. No, the answer is false.", None),
        ("", None),
    ],
)
def test_reading_a_label(reply, expected):
    assert read_choice(reply, LABELS) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("a", "A"),
        ("(B)", "B"),
        ("A is right.", "A"),
        ("I pick option A here.", "A"),
        ("A careful reading gives C.", "C"),
        ("The answer is a hard one, but D fits.", "D"),
        ("B is wrong. E is right.", "E"),
        ("A schedule like that cannot exist.", None),
        ("A or B", None),
        ("Bad question.", None),
    ],
)
def test_reading_an_option(reply, expected):
    assert read_choice(reply, list("ABCDE")) == expected
