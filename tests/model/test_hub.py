import shutil
from fnmatch import filter as matching
from pathlib import Path

from loco_ray.config.model import ModelConfig
from loco_ray.model import hub
from loco_ray.model.lengths import read_limits


def test_reading_a_models_limits_fetches_no_weights(tmp_path, tiny_llama, monkeypatch):
    files = [path.name for path in Path(tiny_llama).iterdir()]

    def download(repository, revision, allow_patterns):
        for name in (name for pattern in allow_patterns for name in matching(files, pattern)):
            shutil.copy(Path(tiny_llama, name), tmp_path)

    monkeypatch.setattr(hub, "_snapshot", lambda model: tmp_path)
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda *_, **__: files)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert read_limits(ModelConfig(name="someone/tiny"))[2] == 512
    assert not list(tmp_path.glob("*.safetensors"))
    assert Path(hub.model_source(ModelConfig(name="someone/tiny")), "model.safetensors").exists()
