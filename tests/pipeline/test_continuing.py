"""Jobs that are stopped, and folders that are damaged or moved before the next job takes them up."""

import json
import shutil
from unittest.mock import patch

import pytest
import torch
from safetensors.torch import load_file

from loco_ray.errors import InputError
from loco_ray.training.checkpoints import load_checkpoint
from tests.jobs import ctrl_c_after, run_here


def test_ctrl_c_loses_no_step(project, tmp_path, capsys):
    with ctrl_c_after(1), pytest.raises(KeyboardInterrupt):
        run_here(project, command="train")
    assert f"To continue, give the same command with output_dir={tmp_path}/run" in capsys.readouterr().err
    assert len(load_checkpoint(tmp_path / "run" / "checkpoints")["history"]) == 2
    run_here(project, command="train")
    assert "To finish the run" in capsys.readouterr().err
    run_here(project, f"output_dir={tmp_path}/undisturbed", command="train")
    weights = (load_file(tmp_path / name / "adapter" / "adapter_model.safetensors") for name in ("run", "undisturbed"))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_a_checkpoint_is_written_when_its_time_is_up(project):
    with patch("loco_ray.training.checkpoints.save_checkpoint") as save:
        run_here(project, "train.checkpoint_seconds=1e-9", "train.max_steps=3", command="train")
    assert save.call_count == 3


@pytest.mark.parametrize("has_digests", [True, False])
def test_files_that_were_cut_are_made_again(job, tmp_path, capsys, has_digests):
    run = tmp_path / "run"
    job("prepare")
    job("evaluate")
    beliefs, pack = run / "beliefs" / "base.csv", next((run / "packs").glob("*.parquet"))
    whole = beliefs.read_bytes(), pack.read_bytes()
    beliefs.write_bytes(b"".join(whole[0].splitlines(keepends=True)[:-2]))
    pack.write_bytes(whole[1][:-20])
    if not has_digests:  # As the first release left a folder.
        (run / "inputs.json").write_text(json.dumps(json.loads((run / "inputs.json").read_text()) | {"sha256": {}}))
    job("run")
    assert capsys.readouterr().err.count("is made again") == 2
    assert (beliefs.read_bytes(), pack.read_bytes()) == whole


def test_a_comment_in_the_rules_and_a_copied_model_change_nothing(project, tmp_path, tiny_llama):
    with ctrl_c_after(1), pytest.raises(KeyboardInterrupt):
        run_here(project, command="train")
    rules = tmp_path / "rules.yaml"
    rules.write_text(f"# About birds.\n{rules.read_text()}")
    copy = shutil.copytree(tiny_llama, tmp_path / "copy", copy_function=shutil.copyfile)
    weights = (copy / "model.safetensors").read_bytes()
    (copy / "model.safetensors").write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))
    with pytest.raises(InputError, match=r"Changed: the model's weights\. "):
        run_here(project, f"model.name={copy}", command="train")
    (copy / "model.safetensors").write_bytes(weights)
    run_here(project, f"model.name={copy}", command="train")
    assert (tmp_path / "run" / "adapter").exists()


def test_running_out_of_memory_names_the_settings_that_help(project):
    running_out = patch("loco_ray.training.loop.Trainer.steps", side_effect=torch.OutOfMemoryError)
    with running_out, pytest.raises(InputError, match=r"ran out of memory\. Lower model\.batch_tokens"):
        run_here(project, command="train")
