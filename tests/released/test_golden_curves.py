"""Training takes the steps that release 1 took, in the one prompt that was its default."""

import json

import pytest

from tests.released.conftest import stored_by

GOLDEN = {
    "joint": [],
    "super": ["objectives=super"],
    "cct": ["objectives=cct", "data=null", "problems={generate: 24, pairs_per_pack: 2}"],
}


@stored_by("v1")
@pytest.mark.parametrize("objective", GOLDEN)
def test_losses(stored, command, objective):
    command("train", "job.yaml", "output_dir=again", "backend=local", "prompts.train=true-false", *GOLDEN[objective])
    losses = [record["loss"] for record in json.loads((stored / "again" / "history.json").read_text())]
    assert losses == pytest.approx(json.loads((stored / "curves.json").read_text())[objective], rel=2e-3)
