import csv
import json
import os
import signal
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pandas as pd
import psutil
import pytest

from loco_ray import InputError
from loco_ray.cli import main
from loco_ray.config.correction import CorrectionConfig
from loco_ray.config.model import ModelConfig
from loco_ray.model.hub import model_source
from tests.cluster.processes import until
from tests.rules.rule_bases import BIRDS, written

FACTS = "subject,predicate,value\nemperor,penguin,true\nemperor,flies,false\nemperor,animal,true\ncat,bird,false\n"
BELIEFS = "subject,predicate,p,note\nemperor,penguin,0.9,x\nemperor,flies,0.6,y\nemperor,animal,0.8,z\n"
CHECK = "check --rules rules.yaml --facts facts.csv"
METRICS = "metrics --rules rules.yaml --facts facts.csv --beliefs beliefs.csv"
CORRECT = "correct --rules rules.yaml --beliefs beliefs.csv --out out.csv"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command among the three files, and gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    for name, text in (("rules.yaml", BIRDS), ("facts.csv", FACTS), ("beliefs.csv", BELIEFS)):
        written(tmp_path / name, text)
    return lambda command: (main(command.split()), *capfd.readouterr())


def corrected_rows():
    return list(csv.DictReader(Path("out.csv").read_text().splitlines()))


def test_check_counts(run):
    code, out, err = run(f"{CHECK} --json")
    assert (code, err) == (0, "")
    assert json.loads(out) == {
        "rules": 4,
        "predicates": 4,
        "subjects": 2,
        "facts": 4,
        "t1_facts": 2,
        "t2_facts": 2,
        "t1_constraints": 5,
        "impossible": [],
        "conflicts": [],
    }


def test_check_finds_a_conflict_at_depth_and_nothing_beside_it(run):
    written(Path("facts.csv"), FACTS.replace("animal,true", "animal,false"))
    code, out, _ = run(f"{CHECK} --json")
    (conflict,) = json.loads(out)["conflicts"]
    assert (code, conflict["subject"], conflict["rules"]) == (1, "emperor", ["penguin -> bird", "bird -> animal"])
    assert [(fact["predicate"], fact["line"]) for fact in conflict["facts"]] == [("penguin", 2), ("animal", 4)]
    code, out, _ = run(CHECK)
    assert code == 1
    assert "fact: An emperor is not an animal. (line 4)\n  rule: penguin -> bird (line 7)" in out


def test_an_impossible_predicate_is_only_a_warning(run):
    written(Path("rules.yaml"), BIRDS.replace(", weight: 0.5", ""))
    code, out, _ = run("check --rules rules.yaml --json")
    assert (code, json.loads(out)["impossible"]) == (0, ["penguin"])
    code, out, err = run("check --rules rules.yaml")
    assert (code, "never let" in out, "warning: the rules never let 'penguin' be true" in err) == (0, False, True)


def test_rules_that_clash_by_themselves(run):
    written(Path("rules.yaml"), BIRDS + "  - bird & ~animal\n")
    code, out, _ = run("check --rules rules.yaml --json")
    assert code == 1
    assert json.loads(out)["conflicts"] == [
        {"subject": None, "rules": ["bird -> animal", "bird & ~animal"], "facts": []}
    ]
    code, _, err = run(CORRECT)
    assert code == 2
    assert err.startswith("error: rules.yaml:9: these cannot all hold")


def test_metrics_before_and_after_correction(run):
    code, out, err = run(f"{METRICS} --json")
    before = json.loads(out)
    assert (code, before["f1"], before["rules"]["violated"]) == (0, 0.8, 1)
    assert list(before["baselines"]) == ["always_yes", "always_no", "ignore_subject"]
    assert err == "warning: 1 of 4 facts have no belief, and are left out.\n"

    code, out, _ = run(f"{CORRECT} --json")
    assert (code, json.loads(out)) == (0, {"beliefs": 3, "changed": 1, "abstained": 0})
    assert [(row["answer"], row["note"]) for row in corrected_rows()] == [("true", "x"), ("false", "y"), ("true", "z")]
    assert corrected_rows()[1]["reason"].endswith("penguins stay down")

    code, out, _ = run(METRICS.replace("beliefs.csv", "out.csv"))
    assert (code, out.splitlines()[1].split()[:2]) == (0, ["f1", "1.0000"])


def test_correct_takes_overrides(run):
    code, out, _ = run(f"{CORRECT} correction.abstain_below=0.999")
    assert (code, out) == (0, "Changed 0 of 3 answers, and abstained from 3.\n")
    assert [row["answer"] for row in corrected_rows()] == ["abstain"] * 3


@pytest.mark.parametrize(
    ("command", "file", "text", "message"),
    [
        ("check --rules absent.yaml", None, None, "absent.yaml: cannot be read"),
        (CHECK, "rules.yaml", BIRDS + "  - bird ->\n", "rules.yaml:11: column 8 of the formula"),
        (CHECK, "facts.csv", FACTS + "cat,flys,no\n", "facts.csv:6: the predicate 'flys' is not in rules.yaml. Did"),
        (METRICS, "beliefs.csv", BELIEFS + "cat,bird,80%\n", "beliefs.csv:5: p is '80%'"),
        (CORRECT, "beliefs.csv", FACTS, "beliefs.csv:1: no 'p' column"),
        (f"{CORRECT} correction.abstain_bellow=1", None, None, "argument 'correction.abstain_bellow=1': unknown key"),
        (f"{CORRECT} --out .", None, None, ".: this is a folder"),
        (f"{CORRECT} --out facts.csv/out.csv", None, None, "facts.csv/out.csv: cannot be written"),
        (f"{CORRECT} --method flip correction.nli_model=.", None, None, ".: not a model folder"),
        ("correct --beliefs beliefs.csv --out out.csv", None, None, "--method exact needs --rules"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_unusable_input_gets_exit_2_and_one_message(run, command, file, text, message):
    if file:
        written(Path(file), text)
    code, out, err = run(f"{command} --json")
    assert (code, out, err.count("error:")) == (2, "", 1)
    assert err.startswith(f"error: {message}")
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("command", ["--help", "check", "metrics"])
def test_light_commands_import_nothing_heavy_on_beliefbank(command, data_dir, tmp_path):
    rules, facts = (data_dir / "beliefbank" / name for name in ("constraints_v2.json", "silver_facts.json"))
    rows = [
        f'{subject},"{name}",0.9,0.2\n' for subject, known in json.loads(facts.read_text()).items() for name in known
    ]
    beliefs = written(tmp_path / "beliefs.csv", "".join(["subject,predicate,p,p_negated\n", *rows]))
    data = ["--rules", rules, "--facts", facts]
    arguments = {"--help": [], "check": data, "metrics": [*data, "--beliefs", beliefs]}[command]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "loco_ray", command, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "loco_ray.cli" in imported
    assert imported.isdisjoint({"ray", "torch", "transformers", "mlflow", "spacy"})


PUPPY_RULES = """\
predicates: {vertebrate: "{x} is a vertebrate.", crustacean: "{x} is a crustacean."}
rules: []
"""
PUPPY_BELIEFS = [("puppy", "vertebrate", 0.9), ("vertebrate", "crustacean", 0.1), ("puppy", "crustacean", 0.7)]


@pytest.mark.parametrize("sentences_from", ["rules", "text", "predicate"])
def test_flip_turns_the_posters_puppy_crustacean_answer_to_no(run, sentences_from):
    try:
        model_source(ModelConfig(name=CorrectionConfig().nli_model))
    except InputError as error:
        pytest.skip(str(error))
    row = {"rules": "{0},{1},{2}", "text": "{0},{1},{2},A {0} is a {1}.", "predicate": '{0},"IsA,{1}",{2}'}
    lines = ["subject,predicate,p,text", *(row[sentences_from].format(*belief) for belief in PUPPY_BELIEFS)]
    written(Path("beliefs.csv"), "\n".join(lines))
    written(Path("rules.yaml"), PUPPY_RULES)
    rules = "--rules rules.yaml" if sentences_from == "rules" else ""
    code, out, _ = run(f"correct --method flip --beliefs beliefs.csv --out out.csv --json {rules}")
    assert (code, json.loads(out)["changed"]) == (0, 1)
    assert [row["answer"] for row in corrected_rows()] == ["true", "false", "false"]


def test_a_terminal_that_lacks_a_letter(tmp_path):
    (tmp_path / "classes.csv").write_text("class,parent\ncafé,shop\n", encoding="utf-8")
    command = [sys.executable, "-m", "loco_ray", "check", "--sentences", "--rules", tmp_path / "classes.csv"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, text=True)
    assert (done.returncode, r"caf\xe9" in done.stdout) == (0, True)


def test_ctrl_c_in_a_solver_exits_130_with_no_traceback(tmp_path):
    """Twelve pigeons in eleven holes keep a solver busy for far longer than the test waits."""
    holes = [[pigeon * 11 + hole + 1 for hole in range(11)] for pigeon in range(12)]
    clauses = [*holes, *([-a, -b] for hole in zip(*holes, strict=True) for a, b in combinations(hole, 2))]
    lines = [f"p cnf 132 {len(clauses)}", *(f"{' '.join(map(str, clause))} 0" for clause in clauses)]
    (tmp_path / "hard.cnf").write_text("\n".join(lines))
    command = [sys.executable, "-m", "loco_ray", "check", "--rules", tmp_path / "hard.cnf"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as check:
        until(lambda: check.cpu_times().user > 3, "the solver to start")
        check.send_signal(signal.SIGINT)
        said = check.communicate(timeout=30)[1]
    assert (check.returncode, "Traceback" in said) == (130, False), said


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("wide.csv", "subject,text,bird,fish\nemu,A large one,0.9,0.8\n"),
        ("titled.csv", "My beliefs,,\nsubject,predicate,p\nemu,bird,0.9\n"),
        ("indexed.csv", ",subject,predicate,p\nA7,emu,bird,0.9\n"),
        ("typed.jsonl", '{"subject": "emu", "predicate": "bird", "p": 0.9, "tags": ["x"]}'),
    ],
)
def test_a_table_that_would_lose_something_is_not_corrected_in_place(project, capsys, name, content):
    table = project.with_name(name)
    table.write_text(content)
    assert (
        main(["correct", "--rules", str(project.with_name("rules.yaml")), "--beliefs", str(table), "--out", str(table)])
        == 2
    )
    assert "reads or writes that file already" in capsys.readouterr().err
    assert table.read_text() == content


def test_a_workbook_keeps_its_other_sheets(run):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.read_csv("beliefs.csv").to_excel(book, sheet_name="beliefs", index=False)
        pd.DataFrame({"note": ["Keep me."]}).to_excel(book, sheet_name="notes", index=False)
    before = Path("book.xlsx").read_bytes()
    assert run("correct --rules rules.yaml --beliefs book.xlsx --out book.xlsx")[0] == 2
    assert Path("book.xlsx").read_bytes() == before


def test_a_long_cell_is_read_back(run):
    note = "word, " * 40_000 + "end"
    written(Path("beliefs.csv"), BELIEFS.replace(",x", f',"{note}"'))
    assert run(CORRECT)[0] == run(METRICS.replace("beliefs.csv", "out.csv"))[0] == 0
    assert pd.read_csv("out.csv").note[0] == note


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("augment facts.csv --out facts.csv", "reads or writes that file already"),
        ("augment facts.csv --converses rules.yaml --out rules.yaml", "reads or writes that file already"),
        ("overlap model/overlap.csv facts.csv --model absent --out model", "reads or writes that file already"),
        ("overlap facts.csv facts.csv --model absent --out rules.yaml", "cannot be written"),
        ("predict facts.csv --run model --out model/overlap.csv", "in a folder that this command reads"),
        ("audit --rules rules.yaml --facts facts.csv --model model --beliefs model/overlap.csv", "in a folder that"),
        ("audit --rules rules.yaml --facts facts.csv --model absent --beliefs out.xls", ".xls files are not written"),
    ],
)
def test_an_output_that_would_do_harm_is_refused_before_any_model_is_sought(run, command, cause):
    Path("model").mkdir()
    written(Path("model/overlap.csv"), "Keep me.\n")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    code, _, err = run(command)
    assert (code, cause in err) == (2, True), err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before
