import csv
import shutil
from html import escape

import pytest

from loco_ray.data.belief_files import read_beliefs, write_beliefs
from loco_ray.evaluation.violations import COLUMNS, violation_rows
from loco_ray.io.files import write_text
from loco_ray.io.tables import read_rows, write_rows
from loco_ray.records import Belief
from loco_ray.reporting.html import ReportRules, render_report
from tests.evaluation.runs import demo_rules, results_of
from tests.rules.rule_bases import birds

SCRIPT, FORMULA = "<script>document.title = 'ran'</script>", "=1+1"
SUBJECTS = [SCRIPT, FORMULA, '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }}"]
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, which must log no error and ask for no other file."""
    errors, requests = [], []

    def open_page(html, **settings):
        write_text(tmp_path / "report.html", html)
        page = browser.new_page(**settings)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert (errors, requests) == ([], [(tmp_path / "report.html").as_uri()])


@pytest.fixture
def odd_subjects(tmp_path):
    """Each is a penguin that flies, until training."""
    facts = {subject: {"penguin": True, "flies": False} for subject in SUBJECTS}
    beliefs = {
        stage: [Belief(s, name, p) for s in SUBJECTS for name, p in (("penguin", 0.9), ("flies", flies))]
        for stage, flies in (("base", 0.9), ("tuned", 0.1))
    }
    return ReportRules(birds(tmp_path), facts, beliefs)


def report_of(rules):
    return render_report(results_of(rules), [], rules)


def rows_of(rules):
    return [row for stage, table in rules.beliefs.items() for row in violation_rows(rules.rule_base, stage, table)]


def test_the_list_is_filtered_inside_a_sandbox_like_mlflows(visit):
    rules = demo_rules(base=0.5, tuned=2)
    frame = f'<iframe sandbox="allow-scripts" width="1000" height="600" srcdoc="{escape(report_of(rules))}"></iframe>'
    page, rows = visit(f'<meta charset="utf-8">{frame}').frame_locator("iframe"), rows_of(rules)
    shown = page.locator("#list li:visible")

    def count(**wanted):
        return sum(wanted.items() <= row.items() for row in rows)

    assert page.locator("#matches").inner_text() == f"{count(stage='tuned')} of {len(rows)} listed"
    assert shown.count() == 25
    page.get_by_text("Show more").click()
    assert shown.count() == min(100, count(stage="tuned"))
    page.locator("#text").fill("HERON")
    page.locator("#stage").select_option("base")
    assert shown.count() == count(stage="base", subject="heron") > 0
    page.locator("#stage").select_option("")
    page.locator("#kind").select_option("negation")
    assert shown.count() == count(kind="negation", subject="heron") > 0
    assert all("A heron" in text and "negation" in text for text in shown.all_inner_texts())
    page.locator("#text").fill("heron unicorn")
    assert (shown.count(), page.locator("#more").is_visible()) == (0, False)


def test_without_scripts_all_is_listed_and_a_phone_needs_no_sideways_scrolling(visit):
    rules = demo_rules(base=0.5, tuned=2)
    page = visit(report_of(rules), java_script_enabled=False, viewport={"width": 375, "height": 700})
    assert (page.locator("#list li:visible").count(), page.is_visible("#filters")) == (len(rows_of(rules)), False)
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_odd_subjects_stay_text_in_the_page(visit, odd_subjects):
    page = visit(render_report(results_of(odd_subjects) | {"name": f"</title>{SCRIPT}"}, [], odd_subjects))
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.title().startswith(f"</title>{SCRIPT}")
    assert page.locator("#list bdi").all_inner_texts() == SUBJECTS
    assert page.locator("#top-subjects tbody th").all_inner_texts() == sorted(SUBJECTS)
    for subject in SUBJECTS:
        assert subject in page.inner_text("#fixed")
        page.fill("#text", subject)
        (text,) = page.locator("#list li").all_inner_texts()
        assert f"{subject} is a penguin." in text


def test_odd_subjects_stay_text_in_tables_and_are_read_back_unchanged(tmp_path, odd_subjects):
    rows, path = rows_of(odd_subjects), tmp_path / "violations.csv"
    write_rows(path, COLUMNS, rows)
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert {SCRIPT, f"'{FORMULA}"} <= {*cells}
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert [row for _, row in read_rows(path)] == rows
    assert [row["subject"] for row in rows] == SUBJECTS
    write_beliefs(tmp_path / "base.csv", odd_subjects.beliefs["base"])
    assert read_beliefs(tmp_path / "base.csv") == odd_subjects.beliefs["base"]
