import pytest
import yaml

from loco_ray.config.sections import Config
from loco_ray.training.packs.shards import Packer

ORDER = {
    "predicates": {"better": "{x} is better than {y}."},
    "rules": [{"name": "one winner", "rule": "better(x, y) ^ better(y, x)"}, "transitive(better)"],
}
MATCHING = {"predicates": {"same": "{x} is the same as {y}."}, "rules": ["symmetric(same)", "transitive(same)"]}


def packer_for(rule_base, objective, **packing):
    settings = {"objectives": objective, "model": {"negations": False}, "prompts": {"train": "true-false"}}
    return Packer(rule_base, Config(output_dir=".", data_dir=".", packing=packing, **settings), None)


def wide(predicate, *rows):
    return [{"subject": subject, "object": other, predicate: value} for subject, other, value in rows]


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The working directory, with the rules of an order."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(ORDER))
    return tmp_path
