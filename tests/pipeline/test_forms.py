"""Varied training, and evaluation in forms that it never sees, against plain transformers and hand-worked cases."""

import json
import random

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.config.model import PromptsConfig
from loco_ray.config.sections import GateConfig
from loco_ray.data.belief_files import read_beliefs
from loco_ray.english.phrasing import varied_phrasing
from loco_ray.english.questions import question
from loco_ray.errors import InputError
from loco_ray.evaluation.across_forms import ask_across_forms, form_metrics, made_worse
from loco_ray.evaluation.forms import held_out_forms
from loco_ray.evaluation.gate import judge, verdict
from loco_ray.evaluation.unrelated import unrelated_metrics
from loco_ray.inference.select import select
from loco_ray.model.chats import anchoring_chats, unrelated_questions
from loco_ray.model.encoding import QuestionEncoder, user_turn
from loco_ray.model.prompts import BUILT_IN, training_prompts
from loco_ray.reporting.html import render_report
from loco_ray.rules.cases import cases_of
from loco_ray.rules.formats.rules import read_rules
from loco_ray.scorers.ask import AskingScorer
from loco_ray.training.curriculum import lesson
from loco_ray.training.packs.packfile import PackTable
from tests.conftest import ROOT
from tests.jobs import run_here, trainer_for
from tests.rules.rule_bases import rule_base_of

VARIED = "prompts.train=varied"
DEMO = read_rules([ROOT / "loco_ray" / "demo" / "rules.yaml"])
FACTS = {"owl": {"bird": True, "gills": False}, "cod": {"bird": False, "gills": True}}


def sentences(phrasing):
    return {DEMO.phrased(phrasing).say("owl", name, true) for name in DEMO.predicates for true in (True, False)}


def test_training_and_the_two_held_out_sets_share_no_words_and_no_prompt():
    plain = {DEMO.say("owl", name, true) for name in DEMO.predicates for true in (True, False)}
    seen = plain.union(*(sentences(varied_phrasing(random.Random(seed))) for seed in range(400)))
    templates = {prompt.template for prompt in training_prompts(PromptsConfig())}
    for is_test in (False, True):
        for form in held_out_forms(is_test).values():
            if form.prompt:
                assert form.prompt.template not in templates
                templates.add(form.prompt.template)
            else:
                assert not sentences(form.phrasing) & seen
                seen |= sentences(form.phrasing)
    messages = [chat.message for chat in (*anchoring_chats(), *unrelated_questions(True), *unrelated_questions(False))]
    assert len(set(messages)) == len(messages)


@pytest.mark.parametrize(
    ("statement", "asked"),
    [
        ("A great white shark has gills.", "Does a great white shark have gills?"),
        ("Rex can bark.", "Can Rex bark?"),
        ("A can opener is a tool.", "Is a can opener a tool?"),
        ("It is untrue that a hen is a fish.", "Is it untrue that a hen is a fish?"),
        ("It is not true that a hen swims.", "Is it true that it is not true that a hen swims?"),
        ("A hen lives where it is warm.", "Is it true that a hen lives where it is warm?"),
        ("Is a hen a bird?", "Is a hen a bird?"),
    ],
)
def test_a_question_keeps_its_statements_meaning(statement, asked):
    assert question(statement) == asked


@pytest.mark.parametrize(
    "rest",
    [
        "has expired",
        "shall have a director",
        "says the product is broken",
        "thinks prices are high",
        "asks whether the shop is open",
        "expires after the invoice is paid",
        "does business in Europe",
        "helps people do taxes",
        "is red and has wheels",
        "trash can holds water",
        "sells can openers",
    ],
)
def test_a_sentence_whose_verb_is_in_doubt_is_asked_whole(rest):
    assert question(f"Acme {rest}.") == f"Is it true that Acme {rest}?"


def test_the_held_out_sample_has_a_true_fact_of_each_case_however_rare():
    rules = rule_base_of([f"p{number}" for number in range(200)], [])
    facts = {name: {other: other == "p7" for other in rules.predicates} for name in ("owl", "cod")}
    scorer = AskingScorer(KnowsOnlyTheWordNot(), rules, BUILT_IN["true-false"])
    sample = ask_across_forms(scorer, scorer.score(select(rules, cases_of(facts))), {}, 16)["own"]
    assert [(len(scored.predicates), "p7" in scored.predicates) for scored in sample] == [(8, True)] * 2


def test_a_chat_turn_has_no_date_of_today_and_no_thinking(tiny_llama):
    tokenizer = AutoTokenizer.from_pretrained(tiny_llama)
    tokenizer.chat_template = (
        "{{ strftime_now('%d %b %Y') }} {{ messages[0].content }}"
        "{% if enable_thinking is not false %}<think>{% endif %}"
    )
    assert user_turn(tokenizer, "Hello") == "26 Jul 2024 Hello"


@pytest.mark.parametrize("has_template", [True, False])
def test_chat_and_plain_prompts_in_one_batch_each_open_with_one_bos(tiny_llama, has_template):
    tokenizer = AutoTokenizer.from_pretrained(tiny_llama)
    expected = tokenizer.apply_chat_template(
        [{"role": "user", "content": "Is a dog a fish?"}], add_generation_prompt=True
    )["input_ids"]
    if not has_template:
        tokenizer.chat_template = None
        expected = tokenizer("User: Is a dog a fish?\nAssistant:")["input_ids"]
    encoder = QuestionEncoder(tokenizer, encoder_decoder=False, max_tokens=None)
    chat, plain = encoder.encode(["A dog is a fish."] * 2, [BUILT_IN["chat"], BUILT_IN["true-false"]])
    assert list(chat.prompt) == expected
    assert chat.prompt.count(tokenizer.bos_token_id) == plain.prompt.count(tokenizer.bos_token_id) == 1


class KnowsOnlyTheWordNot:
    """Right in plain prompts, as long as a negation has a "not". In chat it says yes to everything."""

    def map(self, asks, *_, **__):
        return [(0.9 if ask.prompt.chat or self.believes(ask.statement.lower()) else 0.1, 1.0) for ask in asks]

    def believes(self, statement):
        return (("owl" in statement) == ("bird" in statement)) != (" not " in statement)


def measured(model):
    scorer = AskingScorer(model, DEMO, BUILT_IN["true-false"])
    scores = scorer.score(select(DEMO, cases_of(FACTS), unlabelled=0))
    return scorer, scores, form_metrics(scorer, FACTS, ask_across_forms(scorer, scores, held_out_forms(), 100))


def test_the_worst_form_shows_a_model_that_has_only_learnt_the_word_not():
    _, _, metrics = measured(KnowsOnlyTheWordNot())
    figures = {name: (form["f1"], form["neg"]["value"]) for name, form in metrics["by_form"].items()}
    always_yes = (pytest.approx(2 / 3), 0)
    assert figures == {
        "own": (1, 1),
        "reworded": (1, 0.5),  # It misses "lacks".
        "wrapped": (1, 0),
        "chat-question": always_yes,
        "chat-claim": always_yes,
    }
    assert (metrics["worst_f1"], metrics["worst_neg"]) == always_yes
    assert metrics["form_agreement"] == {"value": 0.5, "count": 2, "total": 4}

    stage = metrics["by_form"]["own"] | metrics
    gate = judge(GateConfig(min_f1=0.9, at_least={"worst_f1": 0.9}), {"tuned": stage})
    assert [check["passed"] for check in gate["checks"]] == [True, False]
    assert "worst_neg is 0.0000, form_agreement is 0.5000. The lowest score is in the form wrapped" in verdict(gate)
    corrected = GateConfig(stage="corrected", at_least={"worst_f1": 0.6})
    assert judge(corrected, {"tuned": stage, "corrected": metrics["by_form"]["own"]})["passed"]


def test_a_warning_leads_the_report_when_tuning_made_a_form_worse():
    _, _, tuned = measured(KnowsOnlyTheWordNot())
    base = tuned | {"by_form": tuned["by_form"] | {"chat-claim": tuned["by_form"]["own"]}}
    stages = {"base": base | {"unrelated": 0.8}, "tuned": tuned | {"unrelated": 0.5}}
    in_chat, elsewhere = made_worse(stages)
    assert "as chat-claim: f1 fell from 1.00 to 0.67, and neg fell from 1.00 to 0.00, and it now answers" in in_chat
    assert "unrelated fell from 0.80 to 0.50" in elsewhere
    assert not list(made_worse({"base": tuned, "tuned": base}))
    page = render_report({"stages": stages}, [], None)
    assert page.index('id="made-worse"') < page.index('class="cards"') < page.index('id="forms"')


def test_an_unrelated_answer_must_hold_the_whole_word():
    class Chatter:
        def map(self, chats, *_):
            return ["It is paris, because it is." for _ in chats]  # "because" holds gold's "Au".

    assert unrelated_metrics(Chatter(), True, "")["unrelated"]["count"] == 1


def test_a_job_scores_a_chat_form_as_plain_transformers_does(project, tiny_llama):
    results = run_here(project, "evaluation.held_out=100", command="evaluate")
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    masses = []
    for belief in read_beliefs(project.parent / "run" / "beliefs" / "base.csv"):
        for statement in (belief.text, belief.text.replace(" is ", " is not ").replace(" can ", " cannot ")):
            turn = [{"role": "user", "content": f"Quick question: {question(statement)} Just say yes or no."}]
            start = tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
            masses.append(sum(continuation(model, tokenizer, start, label) for label in ("Yes", "No")))
    base = results["stages"]["base"]
    assert base["by_form"]["chat-question"]["label_mass"] == pytest.approx(sum(masses) / len(masses), rel=1e-3)
    assert base["unrelated"]["total"] == len(base["unrelated_replies"]) == 24


def continuation(model, tokenizer, start, label):
    opening, whole = tokenizer([start, start + label], add_special_tokens=False)["input_ids"]
    with torch.no_grad():
        log_p = model(torch.tensor([whole])).logits[0].log_softmax(-1)
    return sum(log_p[place - 1, whole[place]] for place in range(len(opening), len(whole))).exp().item()


def packs_of(project, *overrides):
    run_here(project, *overrides, command="prepare")
    table = PackTable.read(sorted((project.parent / "run" / "packs").glob("train-*.parquet")))
    return [table[number] for number in range(len(table))]


def test_only_varied_prompts_reword_and_a_change_of_them_packs_again(project):
    assert not any(pack.rewordings for pack in packs_of(project))
    packs = packs_of(project, VARIED)
    pairs = {pair for pack in packs for other in pack.rewordings for pair in zip(pack.texts, other, strict=True)}
    assert len({new for old, new in pairs if old == "Pingu is not a fish."}) > 1
    for old, new in pairs:
        assert old.split()[-1] == new.split()[-1]
    assert json.loads((project.parent / "run" / "packs" / "manifest.json").read_text())["format_version"] == 2


def test_the_users_wordings_are_trained_in_any_prompt(project):
    rules = project.parent / "rules.yaml"
    rules.write_text(rules.read_text().replace('"{x} can fly."', '{text: "{x} can fly.", wordings: ["{x} flies."]}'))
    said = {text for pack in packs_of(project) for other in pack.rewordings for text in other}
    assert {"Pingu flies.", "Pingu does not fly.", "Pingu can fly."} <= said
    assert not any(text.startswith("It is") for text in said)


def test_varied_training_asks_plain_sentences_then_negations_then_every_form(project):
    prompts = training_prompts(PromptsConfig())
    pack = next(pack for pack in packs_of(project, VARIED) if "Pingu is not a fish." in pack.texts)
    place = pack.texts.index("Pingu is not a fish.")

    def asked(progress):
        lessons = [lesson(pack, prompts, random.Random(seed), progress) for seed in range(40)]
        return {(chosen.prompt.template, chosen.sentences[place], chosen.signs[place]) for chosen in lessons}

    plain = BUILT_IN["true-false"].template
    assert asked(0) == asked(0.24) == {(plain, "Pingu is a fish.", -1)}
    assert asked(0.25) == asked(0.49) == {(plain, "Pingu is not a fish.", 1)}
    templates, wordings, signs = map(set, zip(*asked(0.5), strict=True))
    assert (len(templates) > 2, len(wordings) > 2, signs) == (True, True, {1})


def test_a_heavier_chat_anchor_drifts_less(project):
    def drift(weight):
        trainer, _ = trainer_for(project, "prompts.train=chat", f"train.chat_anchor={weight}", "train.epochs=4")
        first, *_, third_last, second_last, last = (step["loss_chat_anchor"] for step in trainer.steps())
        assert first == pytest.approx(0, abs=1e-6)
        return third_last + second_last + last

    assert drift(1000) < drift(0.001) / 2


def test_varied_training_anchors_chat_once_it_asks_in_chat(project):
    trainer, _ = trainer_for(project, VARIED, "train.max_steps=4")
    assert ["loss_chat_anchor" in step for step in trainer.steps()] == [False, False, True, True]


def test_names_with_no_fact_are_trained_on_unless_they_are_held_out(project):
    (project.parent / "names.csv").write_text("name\nnewt\nowl\nGentoo\nwren\n")
    packs = packs_of(project, "data.unlabelled=names.csv")
    assert {pack.subject for pack in packs} == {"Pingu", "wren", "carp", "stone", "newt"}
    assert all(pack.optional for pack in packs if pack.subject == "newt")
    (project.parent / "names.csv").write_text("name,labels\nnewt,\nemu,bird\n")
    with pytest.raises(InputError, match=r"names.csv:3: data.unlabelled takes bare names"):
        packs_of(project, "data.unlabelled=names.csv")


@pytest.mark.parametrize(("budget", "statements"), [(0, 2), (5, 5), (6, 8)])
def test_consistency_is_measured_on_predicates_that_have_no_fact(project, budget, statements):
    rows = ["subject,predicate,value,split", "wren,bird,true,train", "owl,bird,true,test", "cod,bird,false,test"]
    (project.parent / "facts.csv").write_text("\n".join(rows))
    base = run_here(project, f"evaluation.unlabelled={budget}", command="evaluate")["stages"]["base"]
    assert base["statements"] == base["neg"]["applicable"] == statements
    assert sum(base["f1_counts"]["f1"].values()) == 2


def test_a_job_needs_no_label_and_its_gate_refuses_a_constant_answer(project):
    (project.parent / "names.csv").write_text("name\n" + "\n".join(f"beast {letter}" for letter in "abcdefghij"))
    settings = ["data.facts=null", "data.items=names.csv", "train.max_steps=2", "gate.min_consistency=0"]
    results = run_here(project, *settings, "evaluation.held_out=8")
    tuned = results["stages"]["tuned"]
    assert (tuned["f1"], tuned["worst_f1"], tuned["neg"]["applicable"]) == (None, None, 8)
    constant = tuned | {"varied_answers": {"value": 0.0}}
    failed = [c["name"] for c in judge(GateConfig(min_consistency=0), {"tuned": constant})["checks"] if not c["passed"]]
    assert failed == ["varied_answers"]
