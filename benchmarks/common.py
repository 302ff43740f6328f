"""Timing in interleaved rounds, and BeliefBank as the benchmarks use it."""

import platform
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import Any

from loco_ray.data.facts import read_facts
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import RuleBase

Result = dict[str, float | str | None]

MOST_CHANGED = 0.01
"""The share of a tuned model's answers that a mode may change, and still count."""


def machine() -> str:
    import torch

    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    instructions = ", ".join([torch.backends.cpu.get_cpu_capability(), *fast_types()])
    return f"{named[1] if named else platform.machine()}, {torch.get_num_threads()} threads ({instructions})"


def fast_types() -> list[str]:
    """Those of fewer bits that this machine has instructions for."""
    from loco_ray.model.devices import default_device, is_emulated

    device = default_device()
    offered = ["bfloat16", "int8"] if device.type == "cpu" else ["bfloat16"]
    return [dtype for dtype in offered if not is_emulated(dtype, device)]


def race(sides: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, list[float]]:
    """Each side's seconds in each round. The sides take turns, so that a busy moment does not favour one."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, side in sides.items():
            seconds[name].append(timed(side))
    return seconds


def timed(work: Callable[[], Any]) -> float:
    start = _clock()
    work()
    return _clock() - start


def _clock() -> float:
    import torch  # Here, so that a benchmark of whole commands stays small: they inherit its memory.

    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def ratio(slow: list[float], fast: list[float]) -> float:
    return median(a / b for a, b in zip(slow, fast, strict=True))


def beliefbank_rules(data: Path) -> RuleBase:
    return read_rules(data / "beliefbank" / "constraints_v2.json")


def silver_statements(data: Path, count: int) -> list[str]:
    """The first facts of silver, each with its negation, as an evaluation asks them."""
    rule_base = beliefbank_rules(data)
    facts = read_facts(data / "beliefbank" / "silver_facts.json", rule_base)
    sentences = (rule_base.say(fact.subject, fact.predicate, true) for fact in facts for true in (True, False))
    return list(dict.fromkeys(sentences))[:count]
