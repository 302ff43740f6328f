"""What a Ray Train worker does. It gets ready before it is told what to train."""

import errno
import os
import threading
import time
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import ray
import ray.train
from ray.train.collective import broadcast_from_rank_zero

from loco_ray.errors import InputError
from loco_ray.io.files import leave_the_upload
from loco_ray.process import tune_this_process
from loco_ray.process.background import in_background
from loco_ray.runtime.resources import hide_unreserved_gpus, require_usable_gpu
from loco_ray.runtime.session import LOOPBACK_INTERFACE

if TYPE_CHECKING:
    from loco_ray.runs.tuning import Tuning

_LASTING_FAULTS = (errno.EACCES, errno.EDQUOT, errno.EFBIG, errno.ENOSPC, errno.EROFS)
_ASKING_SECONDS = 0.5
_BEAT_SECONDS = 0.5  # The beat learns of a stop, and `ray job stop` kills 3 s after its signal.


class Post(NamedTuple):
    events: Any
    cpus: int
    meeting_folder: Path | None
    """Where workers on one machine find each other, if Ray Train has not joined them."""
    may_be_preempted: bool


def work(arguments: dict[str, Post]) -> None:
    events, cpus, meeting_folder, may_be_preempted = arguments["post"]
    if broadcast_from_rank_zero(ray.get(events.is_over.remote())):  # Another attempt would add nothing.
        return
    tune_this_process()
    hide_unreserved_gpus()
    leave_the_upload()
    context = ray.train.get_context()
    leads = context.get_world_rank() == 0
    stopped = threading.Event()
    if leads:
        in_background(partial(_beat, events, stopped))
    import torch

    from loco_ray.model.devices import default_device, within_memory
    from loco_ray.model.loading import import_ahead
    from loco_ray.runs.tuning import Tuning

    torch.set_num_threads(cpus)
    import_ahead()
    if not (assignment := _wait_for_assignment(events)):
        return
    tuning = Tuning(assignment, events.put.remote, leads)
    if leads:
        in_background(partial(_save_when_stopped, tuning, events, stopped))
    try:
        require_usable_gpu()
        if meeting_folder:
            _meet(meeting_folder)
        # Ray Train's torch backend may have looked at the GPUs before they were hidden.
        device = default_device() if ray.get_gpu_ids() else torch.device("cpu")
        with within_memory():
            tuning.run(device, lambda: may_be_preempted and _is_preempted(events))
    except InputError as error:
        if isinstance(cause := error.__cause__, OSError) and cause.errno not in _LASTING_FAULTS:
            raise  # The network, perhaps: a restart may do better.
        ray.get(events.refusal.remote(error))
        if context.get_world_size() > 1:  # The others would wait for this one.
            raise
    else:
        if leads:
            ray.get(events.finish.remote())


def _beat(events: Any, stopped: threading.Event) -> None:
    with suppress(ray.exceptions.RayActorError):
        while True:
            if ray.get(events.beat.remote()):
                stopped.set()
            time.sleep(_BEAT_SECONDS)


def _save_when_stopped(tuning: "Tuning", events: Any, stopped: threading.Event) -> None:
    stopped.wait()
    try:
        tuning.stop()
    except InputError as error:
        events.put.remote(f"warning: {error}")
    finally:
        events.finish.remote()


def _is_preempted(events: Any) -> bool:
    """Every worker must ask at every step, and all get one answer."""
    if notice := ray.train.get_preemption_info():
        ray.get(events.preempt.remote())
    return notice is not None


def _meet(folder: Path) -> None:
    """Through a file and on loopback, since torch's own meeting point listens on every network interface."""
    import torch.distributed

    for library in ("GLOO", "NCCL"):
        os.environ.setdefault(f"{library}_SOCKET_IFNAME", LOOPBACK_INTERFACE)
    if has_gpu := bool(ray.get_gpu_ids()):
        from ray.train.torch import get_device

        torch.cuda.set_device(get_device())
    context, attempt = ray.train.get_context(), broadcast_from_rank_zero(uuid.uuid4().hex)
    torch.distributed.init_process_group(
        "nccl" if has_gpu else "gloo",
        (folder / attempt).as_uri(),
        world_size=context.get_world_size(),
        rank=context.get_world_rank(),
    )


def _wait_for_assignment(events: Any) -> Any:
    """None where the job ends before it trains."""
    while not (wrapped := ray.get(events.assignment.remote())):
        if ray.get(events.is_stopped.remote()):
            return None
        time.sleep(_ASKING_SECONDS)
    return ray.get(wrapped[0])
