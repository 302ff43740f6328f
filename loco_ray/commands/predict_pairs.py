"""`predict` under a rule base with relations."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace

from loco_ray.api.groups import read_groups
from loco_ray.api.results import Beliefs
from loco_ray.api.tables import as_columns
from loco_ray.commands.common import print_json, require_arrangements, write_arrangements
from loco_ray.commands.item_flags import columns_of
from loco_ray.evaluation.readouts import engine_for
from loco_ray.io.storage import remove
from loco_ray.io.tables import write_rows
from loco_ray.model.agreement import SamplingPool
from loco_ray.pipeline.backend import Backend
from loco_ray.pipeline.predictor import Predictor
from loco_ray.pipeline.relating import ask_groups, corrector_for, pair_predictions
from loco_ray.pipeline.tuned import habits_of
from loco_ray.progress import say

_ADDED = ("labels", "confidence")


def predict_pairs(options: Namespace, predictor: Predictor, backend_for: Callable[[int], Backend]) -> int:
    rule_base, spec = predictor.rule_base, predictor.spec
    require_arrangements(options, rule_base)
    columns = as_columns(columns_of(options))
    roster, _, listed = read_groups(rule_base, options.items, None, options.pairs, columns, habits_of(spec))
    backend = backend_for(roster.pair_count)
    log = options.out.absolute().with_name(f"{options.out.name}.ray.log")
    with backend.session(log):
        backend.require_shared({"the model": spec.model.name, "the adapter": spec.adapter})
        with backend.serve(engine_for(spec, rule_base)) as pool:
            predictor = replace(predictor, pool=SamplingPool(pool))
            beliefs = ask_groups(predictor, roster, title="Predicting")
            if note := predictor.rounding_note():
                say(note)
    remove(log)
    corrected = Beliefs(corrector_for(predictor)(beliefs), rule_base)
    predictions = pair_predictions(corrected, [pair.row for pair in listed])
    if listed:
        own = [{name: cell for name, cell in pair.cells.items() if name.lower() not in _ADDED} for pair in listed]
    else:
        keys = ("group", "subject", "object") if any(each.group for each in predictions) else ("subject", "object")
        own = [{key: getattr(each, key) for key in keys} for each in predictions]
    rows = [cells | {key: getattr(each, key) for key in _ADDED} for cells, each in zip(own, predictions, strict=True)]
    write_rows(options.out, list(rows[0]) if rows else ["subject", "object", *_ADDED], rows)
    if options.beliefs:
        corrected.save(options.beliefs)
    write_arrangements(options, corrected)
    counts = {"items": len(roster.texts), "pairs": sum(bool(each.object) for each in predictions)}
    if options.json:
        print_json(counts | {"changed": corrected.changed})
    else:
        print(f"Labelled {counts['pairs']:,} pairs of {counts['items']:,} items, in {options.out}.")
    return 0
