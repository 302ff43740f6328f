import resource
import signal

import pytest
import torch

from loco_ray.errors import InputError
from loco_ray.training.checkpoints import load_checkpoint, save_checkpoint


def state(step):
    return {"history": [{}] * step, "parameters": {"weight": torch.full((10_000,), float(step))}}


@pytest.mark.parametrize("damage", [lambda data: data[:999], lambda data: data[:9999] + b"x" + data[10_000:]])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, damage):
    for step in (8, 9, 10):
        save_checkpoint(tmp_path, state(step))
    _, newest = sorted(tmp_path.iterdir())
    assert load_checkpoint(tmp_path)["parameters"]["weight"][0] == 10
    newest.write_bytes(damage(newest.read_bytes()))
    assert load_checkpoint(tmp_path)["parameters"]["weight"][0] == 9


def test_a_failed_write_is_explained_and_leaves_the_last_checkpoint(tmp_path):
    save_checkpoint(tmp_path, state(1))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"2\.pt: cannot be written: File too large"):
            save_checkpoint(tmp_path, state(2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert len(list(tmp_path.iterdir())) == len(load_checkpoint(tmp_path)["history"]) == 1
