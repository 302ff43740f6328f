"""Tuned models for the benchmarks that count changed answers. Each is trained once, and kept in the cache."""

from pathlib import Path

from loco_ray.config.loading import load_config
from loco_ray.io.files import default_cache_dir, hash_json
from loco_ray.runs.launch import run_job
from loco_ray.runs.local import LocalBackend
from loco_ray.runs.runfolder import RunFolder

CONFIGS = Path(__file__).parents[1] / "configs"


def tuned_run(config: Path, *settings: str) -> Path:
    cache = default_cache_dir() / "benchmarks"
    folder = cache / f"{config.stem}-{hash_json([config.read_text(), settings])[:8]}"
    if not RunFolder(folder).weights():
        own = [f"output_dir={folder}", f"tracking.uri=sqlite:///{cache}/mlflow.db"]
        run_job(load_config(config, [*settings, *own]), "train", LocalBackend())
    return folder
