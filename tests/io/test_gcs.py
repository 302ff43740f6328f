from loco_ray.io.files import read_json, write_text
from loco_ray.io.storage import location, remove
from tests.io.gcs import mock_bucket
from tests.jobs import run_here


def test_a_folder_that_no_object_marks_is_removed():
    with mock_bucket() as objects:
        for name in ("run/packs/a", "run/packs/deeper/b", "run/packs-of-another"):
            write_text(location("gs://bucket") / name, name)
        remove(location("gs://bucket/run/packs"))
        assert objects() == ["run/packs-of-another"]


def test_a_whole_job_needs_no_right_to_the_bucket_itself(project):
    here = run_here(project)
    with mock_bucket() as objects:
        run_here(project, "storage=gs://bucket/site", "output_dir=runs/one", "train.checkpoint_steps=2")
        assert read_json(location("gs://bucket/site/runs/one/results.json"))["stages"] == here["stages"]
        assert not [name for name in objects() if "checkpoints" in name]
