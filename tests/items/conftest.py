import csv

import pytest

from tests.jobs import run_here

RULES = """\
predicates:
  tool: "{x} is about a tool."
  saw: "{x} is about a saw."
  drill: "{x} is about a drill."
  food: "{x} is about food."
  sharp: "{x} is sharp."
rules:
  - exactly_one(tool, food)
  - tool <-> saw | drill
  - at_most_one(saw, drill)
  - saw -> sharp
"""
WORDS = {"saw": "zzz zzz", "drill": "kkk kkk", "food": "qqq qqq"}
LABELS = {"saw": ["tool", "saw", "sharp"], "drill": ["tool", "drill"], "food": ["food"]}


def text_of(label, number):
    return f"{WORDS[label]} {number}, {WORDS[label]}"


def write_table(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read_table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_shop(folder, model):
    """The config of a job on texts whose words give their label away."""
    (folder / "rules.yaml").write_text(RULES)
    rows = [("id", "description", "category", "split")]
    for split, numbers in (("train", range(6)), ("validation", range(6, 13))):
        rows += [(f"{label}-{n}", text_of(label, n), label, split) for label in WORDS for n in numbers]
    rows += [("coarse", text_of("saw", 20), "tool", "train"), ("bare", text_of("food", 21), "", "train")]
    write_table(folder / "items.csv", rows)
    write_table(folder / "test.csv", [("text", "labels"), *((text_of(label, 30), label) for label in WORDS)])
    data = "{rules: rules.yaml, items: items.csv, test_items: test.csv}"
    (folder / "job.yaml").write_text(f"data: {data}\nmodel: {model}\noutput_dir: {folder}/run\n")
    return folder / "job.yaml"


@pytest.fixture(scope="session")
def head_run(tmp_path_factory, tiny_bert):
    config = write_shop(tmp_path_factory.mktemp("head"), tiny_bert)
    run_here(config, "train.epochs=40", "train.learning_rate=0.003", "texts.max_tokens=40")
    return config.with_name("run")


@pytest.fixture(scope="session")
def ask_run(tmp_path_factory, tiny_llama):
    config = write_shop(tmp_path_factory.mktemp("ask"), tiny_llama)
    run_here(config, "train.max_steps=4", "texts.called=the product")
    return config.with_name("run")
