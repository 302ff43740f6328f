"""Maps shards with Ray Data."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import ray

from loco_ray.config.sections import ResourcesConfig
from loco_ray.errors import InputError
from loco_ray.io.files import leave_the_upload
from loco_ray.progress import held_back, say
from loco_ray.runs.backend import Holds
from loco_ray.runtime.resources import (
    WorkerResources,
    hide_unreserved_gpus,
    require_usable_gpu,
    resources_for,
    wait_for_room,
)

_SHARDS_WORTH_AN_ACTOR = 4


def map_shards(
    work: Callable[[Any], Any], shards: Sequence[Any], holds: Holds, resources: ResourcesConfig
) -> Iterator[Any]:
    # A block for each shard, so that each is a task of its own.
    dataset = ray.data.from_items(
        [{"pickled": pickle.dumps(shard)} for shard in shards], override_num_blocks=len(shards)
    )
    dataset.context.enable_progress_bars = False
    dataset.context.raise_original_map_exception = True  # So that a failed job ends with the cause.
    if holds:
        count, each = _actors(holds, len(shards), resources)
        done = dataset.map(
            _ModelWorker if holds == "model" else _Worker,
            fn_constructor_args=(work,),
            compute=ray.data.ActorPoolStrategy(size=count),
            num_cpus=each.cpus,
            num_gpus=each.gpus,
        )
    else:
        done = dataset.map(lambda row: _do(work, row))
    said: set[str] = set()
    for row in done.iter_rows():
        result, notices = pickle.loads(row["pickled"])
        for notice in dict.fromkeys(notices):
            if notice not in said:  # Each worker says the same of its model.
                said.add(notice)
                say(notice)
        if isinstance(result, InputError):
            raise result
        yield result


def _actors(holds: Holds, shards: int, resources: ResourcesConfig) -> tuple[int, WorkerResources]:
    if holds == "parser":
        cpus = int(ray.cluster_resources().get("CPU", 0))
        return max(1, min(shards // _SHARDS_WORTH_AN_ACTOR, cpus)), WorkerResources(1, 0)
    each = resources_for(resources.replicas, resources)
    wait_for_room("resources.replicas", resources.replicas, each, resources.wait_seconds)
    return resources.replicas, each


class _Worker:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        hide_unreserved_gpus()
        self._work = work

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        return _do(self._work, row)


class _ModelWorker(_Worker):
    def __init__(self, work: Callable[[Any], Any]) -> None:
        super().__init__(partial(_with_a_model, work))


def _with_a_model(work: Callable[[Any], Any], shard: Any) -> Any:
    from loco_ray.model.devices import within_memory

    require_usable_gpu()
    with within_memory():
        return work(shard)


def _do(work: Callable[[Any], Any], row: dict[str, bytes]) -> dict[str, bytes]:
    """An InputError is returned and not raised, so that it reaches the user as itself. So are the notices."""
    leave_the_upload()
    with held_back() as notices:
        try:
            result = work(pickle.loads(row["pickled"]))
        except InputError as error:
            result = error
    return {"pickled": pickle.dumps((result, notices))}
