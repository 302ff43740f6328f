"""Features that share a rule base, or a command, give what each gives alone."""

import asyncio
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest
import yaml

import loco_ray
from loco_ray import InputError
from loco_ray.api.inputs import as_rule_base
from loco_ray.api.models import LoadedModel
from loco_ray.api.predicting import FilePredictor
from loco_ray.config.sections import ResourcesConfig, ServeConfig
from loco_ray.inference.confidence import Calibration
from loco_ray.inference.model import Model
from loco_ray.model.adapters import read_note
from loco_ray.model.engines import Chat
from loco_ray.records import Entity, Focus
from loco_ray.rules.verbalise import rules_about
from loco_ray.runtime.service import read_service_inputs
from loco_ray.scorers import readouts
from loco_ray.scorers.nli import NliScorer
from loco_ray.scorers.readouts import engine_for
from loco_ray.scorers.scored import Request
from loco_ray.serving.answers import Answerer
from loco_ray.serving.routes import build_api
from loco_ray.training.packs.packfile import PackTable
from tests.decisions.test_doors import EXAMPLE, POLICY, TICKETS, Reader
from tests.items.conftest import RULES, WORDS, text_of, write_shop, write_table
from tests.jobs import run_here, trainer_for
from tests.relations import test_matching
from tests.relations.conftest import ORDER, wide
from tests.serving.test_routes import NO_RULES
from tests.table import TableBackend

LIKES = {"likes": "{x} likes {y}."}
TEXTS = [text_of(label, number) for label in WORDS for number in range(4)]


def with_more(rules, predicates, *more):
    return rules | {"predicates": predicates | rules["predicates"], "rules": [*rules["rules"], *more]}


def posted(model, replica, path, **body):
    async def answer(items, alone):
        return replica(items)

    async def post():
        config = ServeConfig(model="any")
        api = build_api(Answerer(answer, model, config), config, None)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://localhost") as client:
            return (await client.post(path, json=body)).json()

    return asyncio.run(post())


def test_an_unused_relation_changes_nothing_under_a_policy():
    policy, decided = yaml.safe_load(POLICY.read_text()), EXAMPLE / "assistant.jsonl"

    def outputs(rules):
        return (
            loco_ray.load(rules=rules).predict(TICKETS),
            loco_ray.check(rules, items=TICKETS).as_dict() | {"predicates": 0},
            loco_ray.audit(rules, decided).metrics.as_dict(),
            loco_ray.correct(decided, rules),
        )

    assert outputs(with_more(policy, LIKES)) == outputs(policy)
    with pytest.raises(InputError, match="each item by itself, and a rule relates several"):
        loco_ray.check(with_more(policy, LIKES, "symmetric(likes)"))
    with pytest.raises(InputError, match="each item by itself, and the data has pairs"):
        loco_ray.metrics([{"subject": "a", "object": "b", "likes": 0.9}], with_more(policy, LIKES))


@pytest.mark.parametrize(
    ("rules", "table"),
    [
        (yaml.safe_load(RULES), [{"subject": "it", "saw": 0.9, "tool": 0.2}]),
        (ORDER, wide("better", ("a", "b", 0.9), ("b", "c", 0.8), ("a", "c", 0.3))),
    ],
)
def test_an_unused_field_changes_nothing(rules, table):
    more = rules | {"fields": {"price": "number"}}
    assert loco_ray.metrics(table, more).as_dict() == loco_ray.metrics(table, rules).as_dict()
    corrected = loco_ray.correct(table, more)
    assert corrected == loco_ray.correct(table, rules) and corrected.changed == 1


def test_an_nli_model_is_told_of_both_texts_of_a_pair():
    reader, pair = Reader(), Focus("", (Entity("a", "Long."), Entity("b", "Short.")))
    NliScorer(reader, as_rule_base(ORDER)).score([Request(pair, ["better"])])
    assert reader.asked == [("(A) Long.\n(B) Short.", "(A) is better than (B).")]


def test_a_served_encoder_answers_as_in_python_beside_an_unused_relation(tmp_path, tiny_bert):
    rules = yaml.safe_load(RULES)
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(with_more(rules, LIKES), sort_keys=False))
    model = read_service_inputs(ServeConfig(model=str(tiny_bert), rules=str(tmp_path / "rules.yaml")))
    engine = engine_for(model.spec, model.rule_base)()
    served = posted(model, lambda items: engine.compute(engine.encode(items)), "/predict", items=TEXTS)["predictions"]
    expected = loco_ray.load(model=str(tiny_bert), rules=rules).predict(TEXTS)
    assert [each["labels"] for each in served] == [each.labels for each in expected]
    assert [each["confidence"] for each in served] == pytest.approx([each.confidence for each in expected])


@pytest.mark.parametrize(
    "more",
    [
        {"fields": {"legs": "number"}, "decisions": {"ring": "bird & legs = 2"}},
        {"predicates": LIKES, "rules": ["likes(x, y) & bird(x) -> bird(y)"]},
    ],
)
def test_a_name_is_answered_beside_a_policy_or_relations(more):
    rules = {"predicates": {"bird": "{x} is a bird.", "fish": "{x} is a fish."}, "rules": ["bird -> ~fish"]}

    def replica(asks):
        return [(0.5 if " not " in ask.statement else 0.8 if "bird" in ask.statement else 0.7, 1.0) for ask in asks]

    alone, beside = (
        posted(Model(NO_RULES.spec, as_rule_base(files)), replica, "/answer", subject="owl")["answers"]
        for files in ([rules], [rules, {"rules": [], **more}])
    )
    assert beside == [row | {"posterior": pytest.approx(row["posterior"])} for row in alone]
    assert [row["answer"] for row in beside] == [True, False]


def test_suggestions_are_the_same_beside_relations_that_the_items_do_not_list(tiny_bert):
    rules = yaml.safe_load(RULES)
    more = with_more(rules, LIKES, "symmetric(likes)")
    alone, beside = (loco_ray.suggest(TEXTS, each, model=str(tiny_bert), count=3) for each in (rules, more))
    assert alone == beside
    with pytest.raises(InputError, match="relations need a language model"):
        loco_ray.suggest([{"subject": "a", "object": "b"}], more, model=str(tiny_bert), count=1)


def test_pairs_are_suggested_and_doubted_by_the_posteriors_that_correct_gives(monkeypatch, tiny_llama):
    p = {("A", "B"): 0.9, ("B", "C"): 0.2, ("A", "C"): 0.5, ("C", "D"): 0.7, ("A", "D"): 0.6, ("B", "D"): 0.55}
    said = {f"{a} is better than {b}.": each for (a, b), each in p.items()}
    engine = SimpleNamespace(encode=list, compute=lambda asks: [(said.get(ask.statement, 0.5), 1.0) for ask in asks])
    monkeypatch.setattr(readouts, "StatementEngine", lambda spec: engine)
    rules, beliefs = ORDER | {"subjects": {name: name for name in "ABCD"}}, wide("better", *((*k, p[k]) for k in p))

    def posteriors(facts):
        return {(each.subject, each.object): each.posterior for each in loco_ray.correct(beliefs, rules, facts=facts)}

    labels = {("A", "B"): "better", ("B", "C"): "better"}
    items = [
        {"subject": a, "object": b, "labels": labels.get((a, b)), "split": "test" if (a, b) == ("B", "D") else None}
        for a, b in [*p, ("D", "C")]
    ]
    given = posteriors(wide("better", *((*pair, True) for pair in labels)))
    rows = loco_ray.suggest(items, rules, model=str(tiny_llama), count=9)
    unsure = sorted([("A", "C"), ("C", "D"), ("A", "D")], key=lambda pair: abs(given[pair] - 0.5))
    assert [tuple(sorted((row["subject"], row["object"]))) for row in rows] == unsure and unsure[-1] == ("A", "C")
    assert (rows[-1]["suggested"], rows[-1]["labels"]) == (["better"], None)

    doubtful, alone = loco_ray.check(rules, items=items, model=str(tiny_llama)).doubtful, posteriors(None)
    assert [(row["subject"], row["labels"], row["suggested"]) for row in doubtful] == [
        ("B", ["better"], []),
        ("A", ["better"], ["better"]),
    ]
    assert [row["doubt"] for row in doubtful] == pytest.approx([1 - alone["B", "C"], 1 - alone["A", "B"]], abs=1e-6)
    assert not loco_ray.check(
        rules, items=[*doubtful, *(row | {"labels": row["suggested"]} for row in rows[-1:])]
    ).conflicts


def test_suggested_labels_keep_the_rules_with_an_items_fields(tiny_bert):
    rules = with_more(yaml.safe_load(RULES), {}, "price > 5 -> food | saw", "price <= 5 -> drill")
    rules |= {"fields": {"price": "number"}, "decisions": {"check_age": "sharp & price > 7"}}
    items = [{"id": n, "text": text, "price": 9 if n % 4 else 2, "labels": None} for n, text in enumerate(TEXTS)]
    rows = loco_ray.suggest(items, rules, model=str(tiny_bert), count=len(items), dtype="float32")
    assert sorted(row["id"] for row in rows) == sorted(str(item["id"]) for item in items if item["price"] > 5)
    labelled = [row | {"labels": row["suggested"]} for row in rows]
    found = loco_ray.check(rules, items=labelled, model=str(tiny_bert))
    assert not found.conflicts and len(found.doubtful) == len(rows)
    assert all({"food", "saw"} & set(row["suggested"]) and row["price"] == 9 for row in (*rows, *found.doubtful))


def test_matching_abstains_and_passes_over_other_predicates(tmp_path, monkeypatch, tiny_bert):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(with_more(test_matching.RULES, {"old": "{x} is old."} | LIKES)))
    everything = test_matching.predict(tmp_path, tiny_bert)
    least = everything.confidence.sort_values().iloc[[19, 20]].mean()
    written = test_matching.predict(tmp_path, tiny_bert, f"--abstain-below={least}", "--rules=rules.yaml")
    assert list(written.abstained) == list(everything.confidence < least)
    assert list(written.object) == list(everything.object.mask(written.abstained, ""))
    assert everything.object[written.abstained].any()


def test_a_prompt_can_hold_the_rules_of_a_relation():
    pair = Focus("", (Entity("Ann"), Entity("Bo")))
    assert rules_about(as_rule_base(ORDER), pair, "better", 2).splitlines() == [
        "Rule: Exactly one of these holds: X is better than Y; Y is better than X.",
        "Rule: If X is better than Y and Y is better than Z, then X is better than Z.",
    ]


def test_unlabelled_texts_may_have_a_file_of_their_own(tmp_path, tiny_bert):
    config, more = write_shop(tmp_path, tiny_bert), text_of("saw", 77)
    write_table(tmp_path / "more.csv", [("text",), (more,)])
    run_here(
        config, "data.unlabelled=more.csv", "data.columns.labels=category", "data.test_items=null", command="prepare"
    )
    packs = PackTable.read(sorted((tmp_path / "run" / "packs").glob("train-*")))
    assert [packs[n].optional for n in range(len(packs)) if packs[n].document == more] == [True]


def test_a_job_on_pairs_does_not_pass_over_a_choice_of_facts(tmp_path, project):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(ORDER))
    write_table(tmp_path / "facts.csv", [("subject", "object", "better"), ("a", "b", "true")])
    for setting in ("train_on=t1", "implied_test_facts=true"):
        with pytest.raises(InputError, match="chooses facts about single subjects"):
            run_here(project, f"data.{setting}")


def test_a_system_prompt_is_in_every_asking_of_a_job_on_rules(project):
    settings, backend = ["prompts.system=Be brief.", "prompts.also_evaluate=[chat]"], TableBackend()
    backend._reply = lambda stage, item: backend.asked.append(item) or (None if isinstance(item, Chat) else (0.6, 1.0))
    run_here(project, *settings, "evaluation.held_out=4", command="evaluate", backend=backend)
    prompts = {(ask.prompt.template, ask.prompt.system) for ask in backend.asked if not isinstance(ask, Chat)}
    assert [system for _, system in prompts] == ["Be brief."] * 4

    trainer, save = trainer_for(project, *settings, "prompts.train=varied")
    assert {prompt.system for prompt in trainer.task._prompts} == {"Be brief."}
    save(adapter := project.with_name("adapter"))
    assert read_note(adapter).prompt.system == "Be brief."


def test_pairs_abstain_through_every_door(tmp_path, monkeypatch):
    def replica(asks):
        sure = {"Ann is better than Bo.": 0.99, "Bo is better than Ann.": 0.01}
        return [(sure.get(ask.statement, 0.5), 1.0) for ask in asks]

    names, pairs = ["Ann", "Bo", "Cy"], [("Ann", "Bo"), ("Ann", "Cy")]
    model = Model(NO_RULES.spec, as_rule_base(ORDER), calibration=Calibration(1.0, 0.0))
    served = posted(model, replica, "/predict", items=names, pairs=pairs, abstain_below=0.9)["predictions"]
    assert [each["labels"] for each in served] == [["better"], None]

    monkeypatch.setattr(
        readouts, "StatementEngine", lambda spec: SimpleNamespace(encode=list, compute=replica, answer=tuple)
    )
    found = LoadedModel(model.abstaining_below(0.9)).predict(names, pairs=pairs)
    assert [each.labels for each in found] == [["better"], None]

    items = write_table(tmp_path / "pairs.csv", [("subject", "object"), *pairs])
    predictor = FilePredictor(model.abstaining_below(0.9), items, tmp_path / "out.csv", None, {}, ResourcesConfig())
    predictor.label_pairs(None)
    written = pd.read_csv(predictor.out, keep_default_na=False)
    assert written[["labels", "abstained"]].values.tolist() == [["better", False], ["", True]]
