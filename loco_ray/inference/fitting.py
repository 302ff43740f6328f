"""Cuts texts down to what a model can read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from loco_ray.config.data import TextsConfig
from loco_ray.errors import InputError
from loco_ray.progress import warn
from loco_ray.records import Case, GroupCase

if TYPE_CHECKING:
    from loco_ray.model.documents import TextFitter


def fitted_cases(
    cases: Sequence[Case], make_fitter: "Callable[[], TextFitter]", settings: TextsConfig
) -> tuple[list[Case], list[int]]:
    """The cases with texts that fit, and how many of each one's were cut. A group's texts share the room evenly."""
    fitted, cut = list(cases), [0] * len(cases)
    texts = [(number, each.name, each.text) for number, case in enumerate(cases) for each in case.entities if each.text]
    contexts = [
        (number, case.id, case.context)
        for number, case in enumerate(cases)
        if isinstance(case, GroupCase) and case.context
    ]
    if not (texts := texts + contexts):
        return fitted, cut
    fitter = (
        make_fitter().share(texts_in_a_prompt(bool(contexts))) if isinstance(cases[0], GroupCase) else make_fitter()
    )
    starts = {}
    for place, start in fitter.starts([text for _, _, text in texts]).items():
        number, name, text = texts[place]
        if settings.too_long == "refuse":
            raise InputError(f"the text of {name!r} passes {fitter.limit:,} tokens, and is not cut.")
        starts[text] = start
        cut[number] += 1
    for number, case in enumerate(cases):
        if cut[number]:
            case = replace(
                case, entities=tuple(each._replace(text=starts.get(each.text, each.text)) for each in case.entities)
            )
            fitted[number] = (
                replace(case, context=starts.get(case.context, case.context)) if isinstance(case, GroupCase) else case
            )
    return fitted, cut


def texts_in_a_prompt(has_context: bool) -> int:
    """About a pair."""
    return 2 + has_context


def warn_of_cuts(count: int) -> None:
    if count:
        warn(f"{count:,} texts are longer than the model reads. It read only their start.")
