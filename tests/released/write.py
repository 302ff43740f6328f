"""Writes the fixtures of a release, with that release's own code. A released folder is never written again.

git archive COMMIT | tar -x -C RELEASE
PYTHONPATH=RELEASE python tests/released/write.py tests/released/v1
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

# A run records its model's path and the times of its files, so both are fixed.
WRITTEN_IN = Path("/tmp/loco-ray-release")
MODEL_TIME = 1_700_000_000

GOLDEN = {
    "joint": [],
    "super": ["objectives=super"],
    "cct": ["objectives=cct", "data=null", "problems={generate: 24, pairs_per_pack: 2}"],
}
CUT_AT_STEP = 6

_STALL = f"""
import pathlib, time, wrapt

def stall(update, trainer, arguments, keywords):
    if arguments[0] == {CUT_AT_STEP}:
        pathlib.Path("{WRITTEN_IN}/stalled").touch()
        time.sleep(600)
    return update(*arguments)

wrapt.register_post_import_hook(
    lambda module: wrapt.wrap_function_wrapper(module, "Trainer._update", stall), "loco_ray.training.loop"
)
"""
_JOB = """\
data: {rules: rules.yaml, facts: facts.csv}
packing: {statements: 4}
train: {epochs: 3, warmup: 1, packs_per_step: 2, learning_rate: 0.01, checkpoint_steps: 4, clip: null, lora: {rank: 2}}
resources: {cpus: 1, gpu: false}
"""


def set_model_times(folder):
    for path in folder.iterdir():
        os.utime(path, (MODEL_TIME, MODEL_TIME))


def write_inputs():
    from tests import tiny
    from tests.conftest import write_project

    tiny._ARCHITECTURES["llama"] |= {"hidden_size": 16, "intermediate_size": 32}
    set_model_times(Path(tiny.save_model(WRITTEN_IN / "model")))
    write_project(WRITTEN_IN, "").write_text(f"model: {WRITTEN_IN / 'model'}\n{_JOB}")


def start(*arguments, **environment):
    command = [sys.executable, "-m", "loco_ray", *arguments]
    return subprocess.Popen(command, env=os.environ | {"RAY_ADDRESS": "local"} | environment)


def run(*arguments):
    assert start(*arguments).wait() == 0


def cut_off_in_training():
    (hooks := WRITTEN_IN / "hooks").mkdir()
    (hooks / "sitecustomize.py").write_text(_STALL)
    job = start("run", "job.yaml", "output_dir=cut-off", PYTHONPATH=f"{hooks}{os.pathsep}{os.environ['PYTHONPATH']}")
    while job.poll() is None and not Path("stalled").exists():
        time.sleep(0.5)
    job.send_signal(signal.SIGINT)
    job.wait()


def main(target):
    from surface import surface

    WRITTEN_IN.mkdir()
    os.chdir(WRITTEN_IN)
    write_inputs()
    run("run", "job.yaml", "output_dir=finished")
    cut_off_in_training()
    run("export", "finished", "--out", "export")
    tables = ["--beliefs", "finished/beliefs/base.csv", "--out", "beliefs.csv"]
    run("correct", "--rules", "rules.yaml", *tables, "correction.abstain_below=0.7")
    curves = {}
    for name, settings in GOLDEN.items():
        run("train", "job.yaml", f"output_dir={name}", *settings)
        curves[name] = [record["loss"] for record in json.loads(Path(name, "history.json").read_text())]
    left_out = ("ray.log", ".lock", "ray-train-*", "ml*", "hooks", "stalled", *GOLDEN)
    shutil.copytree(WRITTEN_IN, target, ignore=shutil.ignore_patterns(*left_out))
    for name, content in {"curves": curves, "surface": surface()}.items():
        (target / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
    shutil.rmtree(WRITTEN_IN)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
