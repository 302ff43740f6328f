import random
from types import SimpleNamespace

import pytest
import torch
from torch.distributions import Bernoulli, Categorical, kl_divergence
from torch.nn.functional import cosine_similarity, cross_entropy
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.data.questions.question import Wording
from loco_ray.logic.cache import CircuitCache
from loco_ray.model.classifier import load_classifier, new_classifier
from loco_ray.model.lengths import fit_test
from loco_ray.model.loading import load_trainable
from loco_ray.model.prompts import BUILT_IN
from loco_ray.records import HEAD_OBJECTIVES, LABELS
from loco_ray.scorers.claims import Claims
from loco_ray.training.packs.question_packs import lesson_of, lesson_packs
from loco_ray.training.tasks import BeliefTask, QuestionTask
from tests.tiny import plain_p, save_model

CPU = torch.device("cpu")
TALL = Wording("Bob is taller than Ann.", "Ann is taller than Bob.", LABELS)
SHORT = TALL._replace(context="Bob is shorter than Ann.", rule="relational_inversion")
LONE = Wording("Cod can fly.", "All oaks are trees with a great many leaves.\nWater is wet.", LABELS)


def packs_for(*objectives, labels=("false", "unknown")):
    claims = Claims(has_head=objectives[0] in HEAD_OBJECTIVES)
    lessons = [
        lesson_of([each.asking for each in wordings], {label: 1.0} if label else {}, 0, claims)
        for wordings, label in zip([(TALL, SHORT), (LONE,)], labels, strict=True)
    ]
    return lesson_packs(lessons, objectives, 8, 0)


def answer_statements(wording):
    return Claims(has_head=False).texts(wording.asking)


@pytest.mark.parametrize("architecture", ["llama", "bert", "t5"])
@pytest.mark.parametrize("objective", ["cct", "vanilla", "augmented"])
def test_losses_equal_the_papers_formula_on_plain_transformers(tmp_path, architecture, objective):
    folder = save_model(tmp_path, architecture)
    classifier = new_classifier(ModelConfig(name=folder), TrainConfig(), 0, CPU).eval()
    backbone, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)

    def state(problem):
        parts = [problem.context.replace("\n", " "), problem.text]
        inputs = tokenizer(*(parts if architecture == "bert" else ["\n".join(parts)]), return_tensors="pt")
        return (backbone.encoder if architecture == "t5" else backbone)(**inputs).last_hidden_state.mean(1)

    def entropy(problem, label):
        return cross_entropy(classifier.head(state(problem)), torch.tensor([label]))

    paired = {
        "vanilla": entropy(TALL, 1),
        "augmented": (entropy(TALL, 1) + entropy(SHORT, 1)) / 2,
        "cct": entropy(TALL, 1) + 0.4 * (1 - cosine_similarity(state(TALL), state(SHORT))),
    }
    found = QuestionTask(classifier, 0.4).sums(packs_for(objective), [])[objective]
    assert found.item() == pytest.approx((paired[objective] + entropy(LONE, 2)).item(), abs=1e-4)


@pytest.mark.parametrize("method", ["lora", "full"])
@pytest.mark.parametrize("architecture", ["llama", "bert"])
def test_a_reloaded_classifier_gives_the_same_logits(tmp_path, architecture, method):
    config = ModelConfig(name=save_model(tmp_path / "base", architecture))
    classifier = new_classifier(config, TrainConfig(method=method), 0, CPU)
    QuestionTask(classifier, 0.4).sums(packs_for("cct"), [])["cct"].backward()
    torch.optim.SGD(classifier.parameters(), 0.05).step()
    classifier.save(tmp_path / "tuned")
    where = (config, tmp_path / "tuned") if method == "lora" else (ModelConfig(name=str(tmp_path / "tuned")), None)
    rows = classifier.encode(packs_for("cct")[0].texts)
    torch.testing.assert_close(load_classifier(*where)(rows)[0], classifier.eval()(rows)[0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("method", ["lora", "full"])
def test_a_classifier_is_tuned_further_from_where_it_was(tmp_path, tiny_bert, method):
    config, texts = ModelConfig(name=str(tiny_bert)), Claims(has_head=True).texts(TALL.asking)
    first = new_classifier(config, TrainConfig(method=method), 0, CPU).eval()
    with torch.no_grad():
        for weights in filter(lambda each: each.requires_grad, first.parameters()):
            weights += 0.05 * torch.randn_like(weights)
    first.save(tmp_path)
    config = ModelConfig(name=str(tmp_path)) if method == "full" else config
    second = new_classifier(config, TrainConfig(method=method, start_from=str(tmp_path)), 1, CPU).eval()
    torch.testing.assert_close(second(second.encode(texts)), first(first.encode(texts)))


def test_gradient_checkpointing_keeps_the_gradients_of_paired_inputs(tiny_llama):
    gradients = []
    for checkpointing in (False, True):
        classifier = new_classifier(
            ModelConfig(name=tiny_llama), TrainConfig(gradient_checkpointing=checkpointing), 0, CPU
        )
        QuestionTask(classifier.train(), 0.4).sums(packs_for("cct"), [])["cct"].backward()
        gradients.append([parameter.grad for parameter in classifier.parameters() if parameter.requires_grad])
    torch.testing.assert_close(*gradients)


def test_with_no_head_rewrites_are_equivalences_on_the_models_own_answers(tmp_path, tiny_llama):
    packs = packs_for("answers", "equiv")
    circuits = CircuitCache(tmp_path).fetch(group.shape for group in packs[0].groups).circuits
    scorer = load_trainable(ModelConfig(name=tiny_llama), TrainConfig(), 0, CPU)
    sums = BeliefTask(scorer, circuits, [BUILT_IN["true-false"]]).sums(packs, [random.Random(0)])
    model = AutoModelForCausalLM.from_pretrained(tiny_llama)
    tall, short, lone = (
        torch.tensor([plain_p(model, scorer.tokenizer, s) for s in answer_statements(p)]) for p in (TALL, SHORT, LONE)
    )
    assert sums["answers"].item() == pytest.approx(
        -((1 - tall[0]) * tall[1] * (1 - lone).prod()).log().item(), abs=1e-3
    )
    assert sums["equiv"].item() == pytest.approx(
        -(tall * short + (1 - tall) * (1 - short)).log().sum().item(), abs=1e-3
    )


def both_ways(p, q):
    return ((kl_divergence(p, q) + kl_divergence(q, p)) / 2).sum().item()


def unlabelled_packs(*objectives):
    return packs_for(*objectives, labels=("", ""))


def test_agree_on_a_head_is_the_symmetric_kl_and_needs_no_label(tiny_bert):
    classifier = new_classifier(ModelConfig(name=tiny_bert), TrainConfig(), 0, CPU).eval()
    with torch.no_grad():
        classifier.head.weight *= 300  # A random model's answers hardly differ.
    (pack,) = unlabelled_packs("vanilla", "agree")
    tall, short = (Categorical(logits=classifier(classifier.encode([text]))[0]) for text in pack.texts)
    sums = QuestionTask(classifier, 0.4).sums([pack], [])
    assert list(sums) == ["agree"]
    assert 0 < sums["agree"].item() == pytest.approx(both_ways(tall, short), rel=0.01)


def test_agree_on_own_answers_is_the_symmetric_kl_of_each_statement(tiny_llama):
    scorer = load_trainable(ModelConfig(name=tiny_llama), TrainConfig(), 0, CPU)
    sums = BeliefTask(scorer, {}, [BUILT_IN["true-false"]]).sums(
        unlabelled_packs("answers", "agree"), [random.Random(0)]
    )
    model = AutoModelForCausalLM.from_pretrained(tiny_llama)
    tall, short = (
        Bernoulli(torch.tensor([plain_p(model, scorer.tokenizer, s) for s in answer_statements(p)]).double())
        for p in (TALL, SHORT)
    )
    assert list(sums) == ["agree"]
    assert 0 < sums["agree"].item() == pytest.approx(both_ways(tall, short), rel=0.01)


def test_predictions_from_own_answers():
    def best(wording, *p):
        known = dict(zip(answer_statements(wording), p, strict=True))
        model = SimpleNamespace(map=lambda texts, *_: [(known[text], 1.0) for text in texts])
        (shares,) = Claims(has_head=False).ask(model, [wording.asking])
        return wording.options[shares.index(max(shares))]

    assert [best(TALL, *p) for p in ([0.9, 0.2], [0.6, 0.8], [0.4, 0.3])] == ["true", "false", "unknown"]
    choice = Wording("Who goes first?", "Ann goes first.", ("Bob", "Ann", "Cy"))
    assert best(choice, 0.5, 0.5, 0.8, 0.1, 0.9, 0.9) == "Ann"


def test_the_token_limit_counts_what_the_model_would_read(tiny_bert):
    length = len(AutoTokenizer.from_pretrained(tiny_bert)("Water is wet.", "Is it?")["input_ids"])
    verdicts = [
        fit_test(ModelConfig(name=tiny_bert), limit, [])[0]("Water is wet.\nIs it?") for limit in (length, length - 1)
    ]
    assert verdicts == [True, False]
