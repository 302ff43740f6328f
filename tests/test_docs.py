import re
import runpy
from pathlib import Path

import pytest

from loco_ray.config import base

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
SOURCE_FOLDERS = ("benchmarks", "cluster", "configs", "examples", "jobs", "loco_ray")


def test_every_config_field_is_described():
    undescribed = []
    for kind in base.Section.__subclasses__():
        undescribed += [f"{kind.__name__}.{name}" for name, field in kind.model_fields.items() if not field.description]
    assert undescribed == []


def test_the_config_reference_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_config.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "Run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    assert broken_links(page) == []


def test_a_missing_page_and_a_missing_anchor_are_found(tmp_path):
    (tmp_path / "other.md").write_text("# What `p` is, and isn't\n\n```\n# comment\n```\n")
    links = ["other.md#what-p-is-and-isnt", "#top", "https://example.org", "gone.md", "other.md#comment", "#gone"]
    (tmp_path / "page.md").write_text("# Top\n\n" + " ".join(f"[a\nlink]({link})" for link in links))
    assert broken_links(tmp_path / "page.md") == ["gone.md", "other.md#comment", "#gone"]


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in relative_links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) - linked == set()


def test_pages_that_comments_name_exist():
    named = set()
    for folder in SOURCE_FOLDERS:
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".py", ".yaml", ".html", ".ipynb"):
                named.update(re.findall(r"docs/[\w/-]+\.md", path.read_text(encoding="utf-8")))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def broken_links(page):
    broken = []
    for link in relative_links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def relative_links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)
