import pytest

from loco_ray.commands.common import output_location
from loco_ray.config.loading import data_path, load_config
from loco_ray.errors import InputError
from loco_ray.io.files import atomic, node_copy, write_text
from loco_ray.io.storage import files_in, location, remove
from loco_ray.io.tables import read_rows, require_writable, write_rows
from loco_ray.io.text import read_saved_text
from loco_ray.logic.cache import CircuitCache
from loco_ray.runtime.capacity import Capacity, NodeKind


def test_files_and_folders_in_s3(s3):
    with pytest.raises(ZeroDivisionError), atomic(s3 / "half") as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert not (s3 / "half").exists()
    for text in ("old", "the new"):
        with atomic(s3 / "a folder") as draft:
            draft.mkdir()
            (draft / f"{text}.gz").write_text(text)
        assert [path.read_text() for path in node_copy(s3 / "a folder").iterdir()] == [text]
    remove(s3 / "a folder")
    assert files_in(s3 / "a folder") == []
    with pytest.raises(InputError, match=r"s3://no-such-bucket/x: cannot be written"):
        write_text(location("s3://no-such-bucket/x"), "")
    with pytest.raises(InputError, match=r"s3://bucket/absent: cannot be read"):
        read_saved_text(s3 / "absent")


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_tables_in_s3(s3, suffix):
    rows = [{"id": "1", "text": "é,\nb"}]
    require_writable(path := s3 / suffix[1:] / f"t{suffix}")
    write_rows(path, ["id", "text"], rows)
    assert [row for _, row in read_rows(path)] == rows
    assert [entry.name for entry in files_in(path.parent)] == [path.name]


def test_a_half_written_cache_entry_is_compiled_again(s3):
    cache = CircuitCache(s3 / "cache")
    cache.fetch(["v0 ^ v1"])
    (entry,) = files_in(s3 / "cache" / "circuits")
    write_text(s3 / "cache" / "circuits" / entry.name, "PK")
    assert [cache.fetch(["v0 ^ v1"]).reused for _ in range(2)] == [0, 1]


def test_one_uri_places_everything(s3, project):
    project.write_text(project.read_text().partition("\n")[2])
    write_text(s3 / "base" / "data" / "more.csv", "")
    first, again, other = (
        load_config(project, ["storage=s3://bucket/base", change])
        for change in ("seed=0", "train.packs_per_batch=1", "seed=1")
    )
    assert first.output_dir == again.output_dir != other.output_dir
    assert (first.output_dir.parent, first.cache_dir) == (s3 / "base" / "runs", s3 / "base" / "cache")
    assert data_path(first, "more.csv") == s3 / "base" / "data" / "more.csv"
    assert data_path(first, "facts.csv") == project.with_name("facts.csv")


def test_uris():
    assert str(location("gs://bucket/a/") / "b") == "gs://bucket/a/b"
    assert str(location("s3://bucket?region=eu-west-1") / "b") == "s3://bucket/b?region=eu-west-1"
    for text, cause in (
        ("s3://key:secret@bucket", "no credentials"),
        ("s3://key:sec/ret@bucket", "no credentials"),
        ("ftp://host/a", "not a local path"),
    ):
        with pytest.raises(InputError, match=cause) as refusal:
            location(text)
        assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(("gpu", "count", "expected"), [(None, 8, (2, 1)), (False, 1, (8, 0)), (False, 40, (4, 0))])
def test_shares_are_sized_for_nodes_that_are_not_there_yet(monkeypatch, gpu, count, expected):
    from loco_ray.config.sections import ResourcesConfig
    from loco_ray.runtime import resources

    kinds = [NodeKind(0, 0, 1), NodeKind(8, 0, 4), NodeKind(64, 4, 2)]
    monkeypatch.setattr(resources, "cluster_capacity", lambda: Capacity(kinds, True))
    assert resources.resources_for(count, ResourcesConfig(gpu=gpu)) == expected


def test_a_submitted_jobs_relative_output_goes_to_the_storage(monkeypatch):
    monkeypatch.setattr("loco_ray.io.files._UPLOAD", "somewhere")
    monkeypatch.setenv("LOCO_RAY_STORAGE", "s3://bucket/base")
    assert [str(output_location(name)) for name in ("out.csv", "/out.csv")] == ["s3://bucket/base/out.csv", "/out.csv"]
