"""`--questions` and `--system`, which several commands share, and `predict --questions`."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from loco_ray.commands.common import require_apart, show
from loco_ray.commands.flags import columns_of
from loco_ray.errors import InputError
from loco_ray.io.storage import location
from loco_ray.progress import warn_of_idle

_FEW_QUESTIONS = 2000  # With fewer, one process is done before Ray's replicas would help.
_FOR_RULES = ("rules", "facts", "pairs", "against", "beliefs", "ranking", "clusters", "leaderboard")


def add_questions(parser: ArgumentParser, about: str) -> None:
    parser.add_argument("--questions", type=location, metavar="FILE", help=f"in place of rules and items: {about}")


def add_system(parser: ArgumentParser) -> None:
    parser.add_argument("--system", metavar="TEXT", help="a system prompt for a chat model")


def predict_answers(options: Namespace) -> int:
    from loco_ray.api.backends import make_backend
    from loco_ray.api.inputs import as_columns
    from loco_ray.api.questions import require_no_abstaining, write_answers
    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import PredictCommandConfig
    from loco_ray.data.questions.reading import QuestionFile
    from loco_ray.io.tables import require_writable
    from loco_ray.runs.answering import answering_spec

    if options.items and "=" not in str(options.items):  # Else it is the first of the overrides.
        raise InputError("give a table of items or --questions, not both.")
    if given := [name for name in _FOR_RULES if getattr(options, name, None)]:
        raise InputError(f"--{given[0]} needs items and rules, in place of --questions.")
    if bool(options.folder) == bool(options.model):
        raise InputError("give either --run FOLDER or --model.")
    overrides = [*map(str, filter(None, [options.items])), *options.overrides]
    resources = load_section(PredictCommandConfig, None, overrides, {}).resources
    require_no_abstaining(options.abstain_below)
    idle = [each.partition("=")[0] for each in overrides if not each.startswith("resources")]
    warn_of_idle(idle + ["--top-down"] * options.top_down, "--questions")
    require_apart([options.out], [options.questions, options.folder or location(options.model)])
    require_writable(options.out)
    with closing(QuestionFile(options.questions, as_columns(columns_of(options)))) as file:
        spec = answering_spec(str(options.folder or options.model)).with_system(options.system).in_dtype(options.dtype)
        uses_ray = file.count > _FEW_QUESTIONS or resources.replicas > 1 if options.ray is None else options.ray
        counts = write_answers(file, spec, make_backend("ray" if uses_ray else "local", resources), options.out)
    show(options, counts, f"Answered {file.count - counts['failed']:,} of {file.count:,} questions, in {options.out}.")
    return 1 if counts["failed"] else 0
