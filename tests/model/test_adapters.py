import json

import pytest

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import LoraConfig, TrainConfig
from loco_ray.errors import InputError
from loco_ray.model.adapters import require_continuable


def test_an_adapter_is_not_continued_on_another_model_of_the_hub(tmp_path, capsys):
    lora = LoraConfig()
    stored = {"r": lora.rank, "lora_alpha": lora.alpha, "base_model_name_or_path": "someone/tiny"}
    (tmp_path / "adapter_config.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"Set model\.name=someone/tiny"):
        require_continuable(tmp_path, ModelConfig(name="someone/tiny-chat"), TrainConfig(lora=lora))
    require_continuable(tmp_path, ModelConfig(name=str(tmp_path / "copy")), TrainConfig(lora=lora))
    assert "must hold the same weights" in capsys.readouterr().err
