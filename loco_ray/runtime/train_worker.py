"""What a Ray Train worker does. It gets ready before it is told what to train."""

import errno
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import ray
import ray.train

from loco_ray.errors import InputError
from loco_ray.io.files import leave_the_upload
from loco_ray.process import tune_this_process
from loco_ray.process.background import in_background
from loco_ray.runtime.resources import hide_unreserved_gpus, require_usable_gpu

_LASTING_FAULTS = (errno.EACCES, errno.EDQUOT, errno.EFBIG, errno.ENOSPC, errno.EROFS)
_ASKING_SECONDS = 0.5
_BEAT_SECONDS = 2


class Post(NamedTuple):
    events: Any
    cpus: int
    meeting_folder: Path | None
    """Where workers on one machine find each other, if Ray Train has not joined them."""


def work(arguments: dict[str, Post]) -> None:
    events, cpus, meeting_folder = arguments["post"]
    if ray.get(events.is_over.remote()):  # Another attempt would add nothing.
        return
    tune_this_process()
    hide_unreserved_gpus()
    leave_the_upload()
    context = ray.train.get_context()
    leads = context.get_world_rank() == 0
    if leads:
        in_background(lambda: _beat(events))
    import torch

    from loco_ray.model.devices import default_device, within_memory
    from loco_ray.model.loading import import_ahead
    from loco_ray.pipeline.tuning import tune

    torch.set_num_threads(cpus)
    import_ahead()
    if meeting_folder:
        _meet(meeting_folder)
    if not (assignment := _wait_for_assignment(events)):
        return
    try:
        require_usable_gpu()
        # Ray Train's torch backend may have looked at the GPUs before they were hidden.
        device = default_device() if ray.get_gpu_ids() else torch.device("cpu")
        with within_memory():
            tune(assignment, device, events.put.remote, leads, lambda: ray.get(events.is_stopped.remote()))
    except InputError as error:
        if isinstance(cause := error.__cause__, OSError) and cause.errno not in _LASTING_FAULTS:
            raise  # The network, perhaps: a restart may do better.
        ray.get(events.refusal.remote(error))
        if context.get_world_size() > 1:  # The others would wait for this one.
            raise
    else:
        if leads:
            ray.get(events.finish.remote())


def _beat(events: Any) -> None:
    with suppress(ray.exceptions.RayActorError):
        while True:
            ray.get(events.beat.remote())
            time.sleep(_BEAT_SECONDS)


def _meet(folder: Path) -> None:
    """Through a file, since torch's own meeting point listens on every network interface."""
    import torch.distributed
    from ray.train.collective import broadcast_from_rank_zero

    context, attempt = ray.train.get_context(), broadcast_from_rank_zero(uuid.uuid4().hex)
    torch.distributed.init_process_group(
        "gloo", (folder / attempt).as_uri(), world_size=context.get_world_size(), rank=context.get_world_rank()
    )


def _wait_for_assignment(events: Any) -> Any:
    """None where the job ends before it trains."""
    while not (wrapped := ray.get(events.assignment.remote())):
        if ray.get(events.is_stopped.remote()):
            return None
        time.sleep(_ASKING_SECONDS)
    return ray.get(wrapped[0])
