"""Writes the fixtures of a release, with that release's own code. A released folder is never written again.

git archive COMMIT | tar -x -C RELEASE
PYTHONPATH=RELEASE python tests/released/write.py tests/released/v2

Each project's folder gets its inputs, a `finished` run and a run `cut-off` in training. With rules it also gets what
that run predicts for `new.csv`, an `export`, and in `beliefs.csv` the base model's beliefs as `correct` leaves them.
"""

import csv
import json
import os
import shutil
import sys
from pathlib import Path

import yaml

# A run records its model's path and the times of its files, so both are fixed.
WRITTEN_IN = Path("/tmp/loco-ray-release")
MODEL_TIME = 1_700_000_000
MODELS = ("model", "encoder")
_CUT_AT_STEP = 4
ABSTAINING = "correction.abstain_below=0.7"

_TRAIN = {"max_steps": 8, "warmup": 1, "learning_rate": 0.01, "lora": {"rank": 2}}
_FACTS = {"rules": "rules.yaml", "facts": "facts.csv"}
_LLAMA = {"name": str(WRITTEN_IN / "model")}
_JOBS = {
    "names": {
        "data": _FACTS,
        "model": _LLAMA | {"prefix_tree": False},
        "packing": {"statements": 4},
        "train": _TRAIN | {"keep": "best"},
        "correction": {"negation_weight": 0.5},
    },
    "chat": {
        "data": _FACTS,
        "model": _LLAMA | {"chat_template": True},
        "prompts": {
            "train": ["yes-no", "own"],
            "also_evaluate": ["true-false"],
            "custom": {"own": {"template": "Is it so? {statement}", "positive": " yes", "negative": " no"}},
        },
        "packing": {"statements": 4},
        "train": _TRAIN,
        "evaluation": {"held_out": 0},
    },
    "texts": {
        "data": {"rules": "rules.yaml", "items": "items.csv", "test_items": "test.csv"},
        "model": str(WRITTEN_IN / "encoder"),
        "train": {"max_steps": 40, "learning_rate": 0.003, "head_learning_rate": 0.05},
    },
    "relations": {
        "data": _FACTS | {"items": "items.csv", "test_subjects": ["q2", "q3"]},
        "model": _LLAMA | {"negations": False},
        "train": _TRAIN | {"epochs": 8},
        "evaluation": {"held_out": 4},
    },
    "problems": {"problems": {"generate": 24, "pairs_per_pack": 2}, "model": _LLAMA, "train": _TRAIN},
}


def set_model_times(release):
    for name in MODELS:
        for path in release.glob(f"{name}/*"):
            os.utime(path, (MODEL_TIME, MODEL_TIME))


def write_models():
    from tests import tiny

    small = {"hidden_size": 16, "intermediate_size": 16}
    tiny._ARCHITECTURES["llama"] |= small | {"tie_word_embeddings": True}
    tiny._ARCHITECTURES["bert"] |= small | {"num_hidden_layers": 1, "max_position_embeddings": 64}
    tiny.save_model(WRITTEN_IN / "model")
    tiny.save_model(WRITTEN_IN / "encoder", "bert")
    set_model_times(WRITTEN_IN)


def write_table(name, *rows):
    with open(name, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def write_names():
    from tests.conftest import write_project

    write_project(Path(), "")
    rules = yaml.safe_load(Path("rules.yaml").read_text())
    rules["predicates"]["flies"] = {"text": "{x} can fly.", "wordings": ["{x} is able to fly."]}
    rules["subjects"] = {"cod": "the cod"}
    Path("rules.yaml").write_text(yaml.safe_dump(rules, sort_keys=False))
    write_table("new.csv", ["subject"], ["owl"], ["cod"], ["puffin"])


def write_texts():
    from tests.items.conftest import WORDS, text_of, write_shop

    write_shop(Path(), "")
    write_table("new.csv", ["id", "text"], *([label, text_of(label, 40)] for label in WORDS), ["mixed", "zzz qqq"])


def write_relations():
    from tests.relations.conftest import ORDER

    Path("rules.yaml").write_text(yaml.safe_dump(ORDER))
    texts, groups = {"a": "Owls fly.", "b": "Cod swim.", "c": "Water is wet."}, [f"q{n}" for n in range(4)]
    items = [[group, f"Why {group}?", *item] for group in groups for item in texts.items()]
    write_table("items.csv", ["group", "question", "id", "text"], *items)
    facts = [[group, *fact] for group in groups for fact in (("a", "b", True), ("c", "b", False))]
    write_table("facts.csv", ["group", "subject", "object", "better"], *facts)
    write_table("new.csv", ["id", "text"], *texts.items())


def run(*arguments, code=0):
    from loco_ray.cli import main

    assert main(arguments) == code


def write_project(name, write_inputs):
    from tests.jobs import ctrl_c_after

    (WRITTEN_IN / name).mkdir()
    os.chdir(WRITTEN_IN / name)
    if write_inputs:
        write_inputs()
    Path("job.yaml").write_text(yaml.safe_dump(_JOBS[name] | {"backend": "local"}, sort_keys=False))
    run("run", "job.yaml", "output_dir=finished")
    with ctrl_c_after(_CUT_AT_STEP):
        run("run", "job.yaml", "output_dir=cut-off", code=130)
    if write_inputs:
        run("predict", "new.csv", "--run", "finished", "--out", "predicted.jsonl")
        run("export", "finished", "--out", "export")
        tables = ["--beliefs", "finished/beliefs/base.csv", "--out", "beliefs.csv"]
        run("correct", "--rules", "rules.yaml", *tables, ABSTAINING)


def main(target):
    from surface import surface

    from loco_ray.io.files import default_cache_dir

    (cache := WRITTEN_IN / "cache").mkdir(parents=True)
    (cache / "spacy").symlink_to(default_cache_dir() / "spacy")
    os.environ |= {"LOCO_RAY_CACHE": str(cache), "MLFLOW_TRACKING_URI": f"sqlite:///{WRITTEN_IN}/mlflow.db"}
    write_models()
    writers = {"names": write_names, "chat": write_names, "texts": write_texts, "relations": write_relations}
    for name in _JOBS:
        write_project(name, writers.get(name))
    left_out = shutil.ignore_patterns(".lock", "ml*", "cache", "report.html", "README.md")
    shutil.copytree(WRITTEN_IN, target, ignore=left_out)
    (target / "surface.json").write_text(json.dumps(surface(), indent=1) + "\n")
    shutil.rmtree(WRITTEN_IN)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
