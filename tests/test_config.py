from pathlib import Path

import pytest

from loco_ray import InputError
from loco_ray.config.keys import flatten
from loco_ray.config.loading import data_path, load_config
from tests.rules.rule_bases import written

CONFIG = """\
data:
  rules: rules.yaml
  facts: facts.csv
model: some/model
objectives: [super, xent]
train:
  epochs: 3
"""


@pytest.fixture
def path(tmp_path):
    return written(tmp_path / "job.yaml", CONFIG)


def test_short_forms_and_defaults(path):
    config = load_config(path)
    assert (config.name, config.data_dir, config.output_dir.parent) == ("job", path.parent, Path("runs").absolute())
    assert (config.model.name, config.objectives, config.train.epochs) == ("some/model", {"super": 1, "xent": 1}, 3)


@pytest.mark.parametrize(
    ("overrides", "changes"),
    [
        (["train.epochs=5", "train.epochs=7"], {"train.epochs": 7}),
        (["train.learning_rate=1e-4"], {"train.learning_rate": 1e-4}),
        (["train.lora.rank=4"], {"train.lora.rank": 4}),
        (["train.clip=null"], {"train.clip": None}),
        (["model.fast=false"], {"model.fast": False}),
        (["objectives.xent=0.5"], {"objectives.xent": 0.5}),
        (["data.test_subjects=[no, 007]"], {"data.test_subjects": ["no", "007"]}),
        (["correction.methods=flip"], {"correction.methods": ["flip"]}),
        (["name=a=b: c"], {"name": "a=b: c"}),
    ],
)
def test_an_override_changes_its_key_and_no_other(path, overrides, changes):
    before, after = (flatten(load_config(path, ["output_dir=out", *extra]).model_dump()) for extra in ([], overrides))
    assert after == before | changes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs: 3", "epoks: 3", ":7: unknown key 'train.epoks'. Did you mean 'train.epochs'?"),
        ("train:\n  epochs", "epochs", ":6: unknown key 'epochs'. Did you mean 'train.epochs'?"),
        ("rules:", "rule:", ":2: unknown key 'data.rule'. Did you mean 'data.rules'?"),
        ("  facts: facts.csv\n", "", ":1: data: give either data.items or data.facts."),
        ("epochs: 3", "epochs: 0", ":7: train.epochs is '0': should be greater than 0."),
        ("epochs: 3", "method: lroa", ":7: train.method is 'lroa': should be 'lora' or 'full'."),
        ("epochs: 3", "epochs: 3\n  epochs: 4", ":8: the key 'epochs' is already on line 7."),
        ("train:\n  epochs: 3", "train: fast", ":6: train is 'fast': should be a mapping of keys."),
        (
            "facts.csv",
            "facts.csv\n  test_subjects: 2",
            ":4: data.test_subjects is '2': should be less than or equal to 1.",
        ),
        ("[super, xent]", "[super, xent", ":6: not valid YAML"),
        (CONFIG, "- a", ":1: expected a mapping of config keys."),
    ],
    ids=lambda value: value[:20],
)
def test_faults_in_the_file_name_their_line(path, old, new, message):
    with pytest.raises(InputError) as raised:
        load_config(written(path, CONFIG.replace(old, new)))
    assert str(raised.value).startswith(f"{path}{message}")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("trian.epochs=2", "unknown key 'trian'. Did you mean 'train'?"),
        ("train.lora.rnak=2", "Did you mean 'train.lora.rank'?"),
        ("train.epochs=many", "train.epochs is 'many'"),
        ("train.learning_rate=nan", "finite"),
        ("train.epochs", "expected key=value"),
        ("prompts.train=[a", "not valid YAML"),
    ],
)
def test_faults_in_an_override_name_the_argument(path, override, message):
    with pytest.raises(InputError) as raised:
        load_config(path, ["seed=1", override])
    assert str(raised.value).startswith(f"argument {override!r}")
    assert message in str(raised.value)


def test_data_is_found_under_data_dir_then_the_working_directory(path, tmp_path_factory, monkeypatch):
    config, here = load_config(path), tmp_path_factory.mktemp("here")
    monkeypatch.chdir(here)
    near = written(here / "facts.csv", "")
    assert data_path(config, "facts.csv") == near
    beside = written(path.with_name("facts.csv"), "")
    assert data_path(config, "facts.csv") == beside
    assert data_path(config, "package:demo/rules.yaml").is_file()
    with pytest.raises(InputError, match=r"rules\.yaml: no such file\. Set data_dir"):
        data_path(config, "rules.yaml")
