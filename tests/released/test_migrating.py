"""A stored run goes on as it began, whatever has become of its keys and their defaults."""

import json
from pathlib import Path

import pytest
import yaml

import loco_ray
from loco_ray.config.loading import load_config
from loco_ray.errors import InputError
from loco_ray.model.prompts import evaluation_prompt, training_prompts
from loco_ray.rules.stored import stored_rules
from loco_ray.runs.defaults import _Pace
from loco_ray.runs.job import plan_job
from tests.jobs import ctrl_c_after, run_here
from tests.released.conftest import stored_by


def planned(*overrides, config="job.yaml"):
    return plan_job(load_config(Path(config), ["output_dir=cut-off", *overrides]), "run")


def changes(*overrides):
    job = planned(*overrides)
    return job.folder.changes("train", job.inputs("train"))


@stored_by("v1")
def test_a_key_that_a_record_lacks_means_what_its_release_did(stored):
    assert changes() == []
    assert changes("train.clip=1", "train.keep=best") == ["train.clip", "train.keep"]
    assert changes("prompts.train=varied") == ["prompts", "prompts.train"]


@stored_by("v1")
def test_a_run_keeps_its_defaults_when_it_is_cut_off_again(stored):
    with ctrl_c_after(5), pytest.raises(KeyboardInterrupt):
        run_here(Path("job.yaml"), "output_dir=cut-off")
    assert changes() == []
    assert (planned().config.prompts.train, planned().config.evaluation.held_out) == (["true-false"], 0)
    assert planned("output_dir=new").config.prompts.train == ["varied"]


@stored_by("v2/texts")
def test_a_runs_own_config_tunes_every_layer_again_in_a_new_folder(stored):
    assert planned("output_dir=new", config="finished/config.yaml").config.train.frozen_layers == 0


@stored_by("v2/names", "v2/relations")
def test_a_comment_in_the_rules_changes_nothing_and_a_new_sentence_does(stored):
    rules = Path("rules.yaml")
    rules.write_text(f"# A comment.\n{rules.read_text()}")
    assert changes() == []
    rules.write_text(rules.read_text().replace("{x} is ", "{x} is surely "))
    assert changes() == ["the file of rules"]


@stored_by("v2/texts")
def test_a_column_that_its_release_passed_over_may_be_named_as_ignored(stored):
    assert changes("data.columns.ignore=id") == []
    assert changes("data.columns.group=shop") == ["data.columns.group"]


@stored_by("v2/texts")
def test_a_run_keeps_the_defaults_that_were_worked_out_for_it(stored, monkeypatch):
    began = yaml.safe_load(Path("cut-off/config.yaml").read_text())["train"]["epochs"]
    monkeypatch.setattr("loco_ray.runs.defaults._pace", lambda *_: _Pace(1e-4, fewest_steps=1000))
    assert planned().config.train.epochs == began < planned("output_dir=new").config.train.epochs
    assert changes() == []


@stored_by("v2/chat")
def test_a_chat_template_becomes_the_chat_form_of_every_prompt(stored):
    varied = planned("prompts.train=varied", config="cut-off/config.yaml").config.prompts
    assert [prompt.chat for prompt in (*training_prompts(varied), evaluation_prompt(varied))] == [True] * 9


@pytest.mark.parametrize(
    ("stored", "step"),
    [("v2/names", r"prefix_tree is no longer a key\. .*model\.fast"), ("v2/chat", r"chat_template .* prompts\.train")],
    indirect=["stored"],
)
def test_a_removed_key_continues_a_run_and_begins_no_new_one(stored, step):
    assert changes() == []
    with pytest.raises(InputError, match=rf"job\.yaml:\d+: model\.{step}"):
        planned("output_dir=new")


@stored_by("v2/chat")
def test_a_rule_base_with_aliases_keeps_them(stored):
    path = stored / "export" / "rule-base.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"aliases": {"urn:zoo#Bird": "bird"}}))
    assert stored_rules(path.parent).resolve("urn:zoo#Bird") == "bird"
    assert loco_ray.load("export").predict(["owl"])[0].labels == loco_ray.load("finished").predict(["owl"])[0].labels
