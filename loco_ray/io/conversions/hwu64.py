"""HWU64: each split is a folder with a file of texts and a file of intents, line for line."""

from collections.abc import Iterable

from loco_ray.io.conversions.converted import Converted, Item, RuleFile, counting_rule, union_rule
from loco_ray.io.storage import Location
from loco_ray.io.text import read_saved_text

_SPLITS = ("train", "valid", "test")
_SAMPLES_OF_TRAIN = ("train_5", "train_10")


def convert(source: Location) -> Converted:
    tables = {}
    for split in _SPLITS:
        numbered = enumerate(_examples(source / split), 1)
        tables[f"{split}.csv"] = [Item(f"{split}-{line}", text, intent) for line, (text, intent) in numbered]
    in_train: dict[tuple[str, str], Item] = {}
    for item in tables["train.csv"]:
        in_train.setdefault((item.text, item.labels), item)
    for sample in _SAMPLES_OF_TRAIN:
        tables[f"{sample}.csv"] = [in_train[example] for example in _examples(source / sample)]
    for name in ("train_5", "valid", "test"):
        tables[f"scenarios_{name}.csv"] = [
            item._replace(labels=_scenario(item.labels)) for item in tables[f"{name}.csv"]
        ]
    return Converted(_rule_files(sorted({intent for _, intent in in_train})), tables)


def _examples(folder: Location) -> list[tuple[str, str]]:
    texts = read_saved_text(folder / "seq.in").splitlines()
    intents = read_saved_text(folder / "label").splitlines()
    return list(zip(texts, intents, strict=True))


def _rule_files(intents: list[str]) -> dict[str, RuleFile]:
    # Every intent has an underscore and no scenario has, so their names cannot clash.
    scenarios: dict[str, list[str]] = {}
    for intent in intents:
        scenarios.setdefault(_scenario(intent), []).append(intent)
    rules = [counting_rule("one intent", "exactly_one", intents)]
    rules += [union_rule(scenario, members) for scenario, members in scenarios.items()]
    return {
        "rules.yaml": RuleFile(_sentences([*intents, *scenarios]), rules),
        "scenarios.yaml": RuleFile(_sentences(scenarios), [counting_rule("one scenario", "exactly_one", scenarios)]),
    }


def _sentences(names: Iterable[str]) -> dict[str, str]:
    return {name: f"{{x}} is about {name.replace('_', ' ')}." for name in names}


def _scenario(intent: str) -> str:
    return intent.partition("_")[0]
