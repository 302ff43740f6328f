import runpy
from pathlib import Path

from loco_ray.config import sections

ROOT = Path(__file__).parents[1]


def test_every_config_field_is_described():
    undescribed = []
    for kind in sections.Section.__subclasses__():
        undescribed += [f"{kind.__name__}.{name}" for name, field in kind.model_fields.items() if not field.description]
    assert undescribed == []


def test_the_config_reference_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_config.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "Run `make docs`."
