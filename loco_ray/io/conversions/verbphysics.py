"""VerbPhysics: pairs of objects, and for each of five attributes whether the first has more, less or about as much."""

from loco_ray.io.conversions.converted import Converted, PairFact, RuleFile
from loco_ray.io.storage import Location
from loco_ray.io.tables import read_rows

_WORDS = {
    "size": ("bigger", "big"),
    "weight": ("heavier", "heavy"),
    "strength": ("stronger", "strong"),
    "rigidness": ("harder", "hard"),
    "speed": ("faster", "fast"),
}
_NO_LABEL = -42
_FEWEST_AGREEING = 2
_TRANSITIVE_WEIGHT = 1  # Soft, since the labels themselves hold cycles.


def convert(source: Location) -> Converted:
    tables = {f"{split}.csv": _facts(source / "train-5" / f"{split}.csv") for split in ("train", "dev", "test")}
    # Both names come first, so that a pair's ten sentences share all but their last words.
    predicates = {}
    rules = []
    for more, plain in _WORDS.values():
        predicates[more] = _sentences(more)
        predicates[f"as_{plain}"] = _sentences(f"as {plain}")
        rules += [f"exactly_one({more}(x, y), {more}(y, x), as_{plain}(x, y))", f"symmetric(as_{plain})"]
    transitive = [{"rule": f"transitive({more})", "weight": _TRANSITIVE_WEIGHT} for more, _ in _WORDS.values()]
    return Converted({"rules.yaml": RuleFile(predicates, rules), "transitive.yaml": RuleFile({}, transitive)}, tables)


def _sentences(words: str) -> dict[str, str]:
    return {"text": f"{{x}}, beside {{y}}, is {words}.", "negated": f"{{x}}, beside {{y}}, is not {words}."}


def _facts(path: Location) -> list[PairFact]:
    """Two for each label, the way round that the label is given."""
    facts = []
    for _, row in read_rows(path, ("obj1", "obj2")):
        for attribute, (more, plain) in _WORDS.items():
            label = int(row[f"{attribute}_maj"])
            if label != _NO_LABEL and int(row[f"{attribute}_agree"]) >= _FEWEST_AGREEING:
                facts.append(PairFact("", row["obj1"], more, row["obj2"], label == 1))
                facts.append(PairFact("", row["obj1"], f"as_{plain}", row["obj2"], label == 0))
    return facts
