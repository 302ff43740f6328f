import re
from dataclasses import replace
from html import unescape

import pytest

from loco_ray.data.tables import Beliefs
from loco_ray.evaluation.answers import coded
from loco_ray.evaluation.violations import find_violations
from loco_ray.records import Belief
from loco_ray.reporting.html import ReportRules, contradictions, render_report
from loco_ray.reporting.html.calibration import calibration
from loco_ray.reporting.html.changes import Stage, changes
from loco_ray.reporting.html.curves import loss_curves
from loco_ray.reporting.html.scores import number
from tests.evaluation.runs import demo_rules, problem_set, results_of, stored_problems
from tests.evaluation.test_metrics import BELIEFS, FACTS
from tests.rules.rule_bases import birds

# The emperor no longer flies, and the cat becomes a bird and stays no animal.
_MOVED = {("emperor", "flies"): (0.1, 0.9), ("cat", "bird"): (0.9, 0.1)}
TUNED = [Belief(b.subject, b.predicate, *_MOVED.get((b.subject, b.predicate), (b.p, b.p_negated))) for b in BELIEFS]


def words(html):
    return " ".join(unescape(re.sub(r"<(style|script)>.*?</\1>|<[^>]*>", " ", html, flags=re.DOTALL)).split())


def row(html, metric):
    return re.findall(r"<data>(.*?)</data>", re.search(rf'data-metric="{metric}".*?</tr>', html, re.DOTALL)[0])


def page_of(rules, **more):
    return render_report(results_of(rules) | more, [], rules)


def test_the_worked_example_reads_as_it_should(tmp_path):
    page = page_of(ReportRules(birds(tmp_path), FACTS, {"base": BELIEFS, "tuned": TUNED}))
    # Base, tuned, always yes, always no, and "animal" alone.
    assert row(page, "f1") == ["0.750", "0.750", "0.667", "0.000", "0.667"]
    assert "Training fixed 1 answer and broke 1 . Contradictions went from 2 to 4 ." in words(page)
    assert "Rejects An emperor can fly. 0.70 → 0.10" in words(page)
    assert "Accepts A cat is a bird. Rejects A cat is an animal. bird -> animal cat · hard rule · tuned" in words(page)
    assert "Most contradicted subjects Base Tuned cat 1 3 emperor 1 1" in words(page)
    assert "rules Base Tuned most birds fly 0 2 bird -> animal 0 1 penguins stay down 1 0 Most" in words(page)
    assert "Warning" not in words(page)
    assert not re.search(r"\b(src|href)=|url\(|https?:", page)


def test_changes_leave_out_abstentions(tmp_path):
    rule_base = birds(tmp_path)

    def counted(after):
        found = changes(rule_base, *(Stage.of(rule_base, FACTS, table) for table in (BELIEFS, after)))
        return found.fixed.total, found.broken.total, *found[2:]

    # Gone: penguins stay down. New: bird -> animal, and most birds fly for each. Kept: the cat's negation.
    assert counted(TUNED) == (1, 1, 1, 1, 3, 1)
    assert counted([replace(belief, abstained=belief.subject == "cat") for belief in TUNED]) == (1, 0, 0, 2, 1, 0)


def test_calibration_by_hand():
    cases = [(0.9, True), (1.0, False), (0.95, True), (0.2, False)]
    truth = coded([*(truth for _, truth in cases), None])
    beliefs = [Belief("s", str(n), p) for n, (p, _) in enumerate(cases)]
    found = calibration(Beliefs.of([*beliefs, Belief("s", "no fact", 0.5)]), truth)
    assert found.bins == [(0.2, 0, 1), pytest.approx((0.95, 2 / 3, 3))]
    assert found.error == pytest.approx((0.2 + 3 * (0.95 - 2 / 3)) / 4)
    assert calibration(Beliefs.of([replace(beliefs[0], answer=False, posterior=0.25)]), truth[:1]).error == 0.75
    assert calibration(Beliefs.of([replace(beliefs[0], answer=False)]), truth[:1]) is None


def test_long_histories_are_averaged_and_fit_their_axes():
    history = [{"step": n, "loss": n % 5} | ({"validation_loss": 7.3} if n == 1000 else {}) for n in range(1, 1001)]
    curves = loss_curves(history)
    assert (curves.train, curves.validation) == ([(n, 2) for n in range(5, 1001, 5)], [(1000, 7.3)])
    assert (curves.x_ticks[-1], curves.y_ticks) == (1000, [0, 2, 4, 6, 8])
    assert loss_curves([{"step": 1, "loss": 0.0}]).x_ticks == [0, 1]
    rules = demo_rules(base=1)
    assert "Validation ends at 7.3" in words(render_report(results_of(rules), history, rules))


def test_only_a_perfect_score_looks_perfect():
    assert list(map(number, [1, 0.9998, 0.0002, 0, 1234.5])) == ["1.000", ">0.999", "<0.001", "0.000", "1,234.500"]


def test_one_answer_is_warned_of_unless_the_facts_are_as_lopsided(tmp_path):
    rules = demo_rules(base=1)
    base = rules.beliefs["base"]
    rules.beliefs["tuned"] = [replace(belief, p=0.1, p_negated=0.9) for belief in base]
    assert "The tuned model answers “no” to 100% of the statements, where that is right for 68%." in words(
        page_of(rules)
    )
    rules.beliefs["tuned"] = [replace(b, p=float(b.predicate in ("plant", "tree", "roots"))) for b in base]
    assert "The tuned model gives every subject the same answer on 16 of the 16" in words(page_of(rules))

    facts = {f"s{n}": {"bird": n == 0} for n in range(30)}
    right = [Belief(subject, "bird", float(known["bird"])) for subject, known in facts.items()]
    assert "Warning" not in words(page_of(ReportRules(birds(tmp_path), facts, {"base": right})))


def test_a_base_model_with_nothing_defined(tmp_path):
    page = page_of(ReportRules(birds(tmp_path), {"cat": {}}, {"base": [Belief("cat", "bird", 0.1, abstained=True)]}))
    assert row(page, "abstained") == ["1", "0", "0", "0"]
    assert "None was found" in words(page)
    assert not {"Loss", "Calibration", "F1", "nan"} & {*words(page).split()}


def test_a_tuned_model_whose_base_was_not_evaluated(tmp_path):
    text = words(page_of(ReportRules(birds(tmp_path), FACTS, {"tuned": BELIEFS, "corrected": TUNED})))
    assert "The tuned model has 2 contradictions , and correction leaves 4 ." in text
    assert "base model" not in text


def test_problems_alone(tmp_path):
    page = render_report(stored_problems(tmp_path, problem_set(), lambda problem: "true"), [], None)
    assert "The tuned model answers “true” to 100% of the problems in logic, where that is right for 33%" in words(page)
    assert (row(page, "accuracy"), row(page, "contradiction_rate")) == (["0.333", "0.333"], ["0.000", "0.000"])
    assert "Contradictions" not in words(page)


def test_the_gate_and_optional_metrics():
    rules = demo_rules(base=1, tuned=2)
    results = results_of(rules)
    results["stages"]["base"] |= {"perplexity": 20.5, "invalid_share": 0.25, "label_mass": 0.5}
    results["stages"]["tuned"] |= {"perplexity": 30, "equiv": {"value": 0.75, "violated": 1, "applicable": 4}}
    checks = [
        {"name": "f1", "value": 0.91, "limit": 0.9, "kind": "at least", "passed": True},
        {"name": "perplexity_rise", "value": None, "limit": 0.05, "kind": "at most", "passed": False},
    ]
    page = render_report(results | {"gate": {"passed": False, "stage": "tuned", "checks": checks}}, [], rules)
    verdict = "The tuned model fails the gate. ✓ F1 0.9100 (at least 0.9) ✗ Perplexity rise is undefined (at most 0.05)"
    assert verdict in words(page)
    assert re.search(r'"worse than base">▲</span><data>30.000', page)
    assert [row(page, "equiv")[1], row(page, "invalid_share")[0], row(page, "label_mass")[0]] == [
        "0.750",
        "0.250",
        "0.500",
    ]


def test_a_long_list_is_sampled_for_each_kind_and_says_so(monkeypatch):
    monkeypatch.setattr(contradictions, "MOST_OF_A_KIND", 2)
    rules = demo_rules(base=0)
    page, total = page_of(rules), len(list(find_violations(rules.rule_base, rules.beliefs["base"])))
    assert re.findall(r'data-kind="(.*?)"', page) == ["hard rule"] * 2 + ["negation"] * 2 + ["soft rule"] * 2
    assert f"This page lists 6 of the {total}" in words(page)


def test_the_worst_predicates_and_confusions_are_the_last_stages(tmp_path):
    page = words(page_of(ReportRules(birds(tmp_path), FACTS, {"base": BELIEFS, "corrected": TUNED})))
    worst = "animal 0.667 1.000 0.500 2 bird 0.667 0.500 1.000 1"
    assert f"Worst predicates F1 Precision Recall True facts {worst} Commonest confusions" in page
    assert "Subjects missed animal , gave bird as for cat 1" in page


def test_a_subjects_text_is_shown_in_short_and_as_text(tmp_path):
    texts = {"cat": "<b>Soft</b> & small. " + "Purrs. " * 100 + "The end."}
    page = page_of(ReportRules(birds(tmp_path), FACTS, {"base": BELIEFS, "tuned": TUNED}, texts))
    for part in ('id="confusions"', 'id="broken"', 'id="top-subjects"', 'id="list"'):
        shown = re.split("</table>|</ul>", page.partition(part)[2])[0]
        assert "&lt;b&gt;Soft&lt;/b&gt; &amp; small. Purrs." in shown
    assert "<b>Soft" not in page
    assert "The end." not in page


def test_texts_that_were_cut_are_counted():
    rules = demo_rules(base=1)
    some, none = (words(page_of(rules, long_texts={"policy": "cut", "limit": 512, "count": n})) for n in (3, 0))
    assert "3 texts were longer than 512 tokens. The model read only as much as fits" in some
    assert "longer than" not in none
