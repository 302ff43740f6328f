"""Runs the training loop on Ray Train's workers, and follows it from the driver."""

import shutil
import signal
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device
from ray.util.queue import Queue

from loco_ray.config import Config
from loco_ray.errors import InputError
from loco_ray.files import atomic, read_json, write_json
from loco_ray.progress import Bar
from loco_ray.records import Circuit
from loco_ray.runtime.resources import share_for

Record = dict[str, float]

_TUNED, _HISTORY = "tuned", "history.json"
_POLL_SECONDS = 2  # On a small machine, each poll interrupts the workers.


@dataclass(frozen=True)
class _Assignment:
    config: Config
    packs: dict[str, list[Path]]
    circuits: dict[str, Circuit]
    cpus: int
    news: Queue


def train(
    config: Config,
    packs: dict[str, list[Path]],
    circuits: dict[str, Circuit],
    checkpoints: Path,
    target: Path,
    on_steps: Callable[[list[Record]], None],
) -> None:
    """Continue from the last checkpoint under `checkpoints`, if any, and put the tuned weights at `target`."""
    share = share_for(config.resources.workers, config.resources)
    news, finished = Queue(actor_options={"num_cpus": 0}), Event()
    trainer = TorchTrainer(
        _work,
        train_loop_config={"assignment": _Assignment(config, packs, circuits, share.cpus, news)},
        scaling_config=ray.train.ScalingConfig(
            num_workers=config.resources.workers, use_gpu=bool(share.gpus), resources_per_worker={"CPU": share.cpus}
        ),
        run_config=ray.train.RunConfig(
            name=checkpoints.name,
            storage_path=str(checkpoints.parent),
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
        ),
    )
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(_follow, news, finished, on_steps)
        try:
            result = _fit(trainer)
        finally:
            finished.set()
            try:
                following.result()  # A worker's InputError says more than Ray's account of it.
            finally:
                news.shutdown(force=True)
    with result.checkpoint.as_directory() as last:
        write_json(target.with_name(_HISTORY), read_json(Path(last, _HISTORY)))
        with atomic(target) as draft:
            shutil.copytree(Path(last, _TUNED), draft)
    shutil.rmtree(checkpoints, ignore_errors=True)


def _fit(trainer: TorchTrainer) -> Any:
    """Ray Train answers Ctrl-C by exiting 0, as if all were well, and leaves its handler in place afterwards."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        return trainer.fit()
    except SystemExit as stop:
        raise stop if stop.code else KeyboardInterrupt from None
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)


def _follow(news: Queue, finished: Event, on_steps: Callable[[list[Record]], None]) -> None:
    bar, is_last = None, False
    while not is_last:
        is_last = finished.wait(_POLL_SECONDS)
        messages = news.get_nowait_batch(news.size())
        for message in messages:
            if isinstance(message, InputError):
                raise message
            record, steps = message
            bar = bar or Bar("Training", steps, "steps")
            bar.advance(int(record["step"]) - bar.done, f"loss {record['loss']:.3f}")
        if messages:
            on_steps([record for record, _ in messages])
    if bar:
        bar.__exit__(None)


def _work(arguments: dict[str, Any]) -> None:
    assignment: _Assignment = arguments["assignment"]
    try:
        _train_on_worker(assignment)
    except InputError as error:
        assignment.news.put(error)
        raise


def _train_on_worker(assignment: _Assignment) -> None:
    from loco_ray.training.setup import build_trainer

    torch.set_num_threads(assignment.cpus)
    config, leads = assignment.config, ray.train.get_context().get_world_rank() == 0
    trainer, save_tuned = build_trainer(config, assignment.packs, assignment.circuits, get_device())
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            if Path(folder, _TUNED).exists():
                return
            trainer.restore(Path(folder))

    def report(save: Callable[[Path], None]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            if leads:
                save(Path(folder))
            ray.train.report({}, ray.train.Checkpoint.from_directory(folder) if leads else None)

    def save_result(folder: Path) -> None:
        save_tuned(folder / _TUNED)
        write_json(folder / _HISTORY, trainer.history)

    for record in trainer.steps():
        if leads:
            assignment.news.put((record, trainer.schedule.steps))
        if record["step"] % config.train.checkpoint_steps == 0 and record["step"] < trainer.schedule.steps:
            report(trainer.save)
    report(save_result)
