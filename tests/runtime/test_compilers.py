import json
import random
import threading
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest

from loco_ray.cli import main
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.formula import shape_of
from loco_ray.logic.parser import parse
from loco_ray.records import Limits
from loco_ray.runtime.compilers import compile_in_pool

pytestmark = pytest.mark.usefixtures("cluster")


def tangle(count=90):
    """Random clauses, which no variable order keeps small."""
    rng = random.Random(0)
    return [" | ".join(f"{rng.choice(['', '~'])}p{n}" for n in rng.sample(range(count), 3)) for _ in range(2 * count)]


def with_rules(project, rules):
    predicates = {f"p{n}": f"{{x}} is number {n}." for n in range(90)}
    (project.parent / "rules.yaml").write_text(json.dumps({"predicates": predicates, "rules": rules}))
    (project.parent / "facts.csv").write_text("subject,predicate,value\nowl,p0,true\n")
    return [
        "prepare",
        str(project),
        "data.test_subjects=0",
        "compiler.seconds=0.5",
        f"cache_dir={project.parent / 'cache'}",
    ]


def test_a_killed_actor_is_replaced_and_the_cache_serves_later_jobs(tmp_path):
    slow, _ = shape_of(parse(" & ".join(f"({clause})" for clause in tangle())))
    killed = []

    def kill_the_first_busy_actor():
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if "CompilerActor" in " ".join(process.cmdline()) and (children := process.children()):
                        for doomed in (process, *children):
                            doomed.kill()
                        killed.append(process)
            time.sleep(0.05)

    threading.Thread(target=kill_the_first_busy_actor).start()
    compiled = CircuitCache(tmp_path, Limits(seconds=2), partial(compile_in_pool, size=1)).fetch(
        [slow, "v0 -> v1", "v0 ^ v1", "v0 -> v1"]
    )
    assert killed
    assert set(compiled.circuits) == {"v0 -> v1", "v0 ^ v1"}
    assert "time limit" in compiled.failures[slow].cause
    assert CircuitCache(tmp_path, compile_many=None).fetch(compiled.circuits).reused == 2


def test_a_rule_that_cannot_be_compiled_is_named(project, capfd):
    assert (
        main(with_rules(project, [{"name": "the tangle", "rule": " & ".join(f"({clause})" for clause in tangle())}]))
        == 2
    )
    assert "cannot compile the rule 'the tangle': it passed the time limit" in capfd.readouterr().err
    assert not (project.parent / "run" / "packs").exists()


def test_a_component_that_cannot_be_compiled_falls_back_to_its_rules(project, capfd):
    assert main(with_rules(project, list(dict.fromkeys(tangle())))) == 0
    assert "one at a time" in capfd.readouterr().err
    manifest = json.loads((project.parent / "run" / "packs" / "manifest.json").read_text())
    assert manifest["totals"]["train"]["constraints"] > 150
