import math
import random
import sys

import psutil
import pytest
import torch

from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.compiler import Compiler, Failure, compile_here
from loco_ray.logic.evaluator import Evaluator
from loco_ray.logic.formula import conjoin, shape_of
from loco_ray.logic.inference import Diagram
from loco_ray.logic.parser import MAX_DEPTH, parse
from loco_ray.logic.vtree import eliminate
from loco_ray.records import Limits
from loco_ray.rules.formats.rules import read_rules
from tests.logic.truth_tables import hard_formula

HARD = shape_of(parse(hard_formula(random.Random(0))))[0]


def share_of_models(circuit):
    return Evaluator(circuit).log_probability(torch.zeros(1, circuit.variables, dtype=torch.float64)).exp().item()


def compiler_children():
    return [child for child in psutil.Process().children() if "loco_ray.logic.sdd" in child.cmdline()]


@pytest.mark.parametrize(
    ("limits", "cause"),
    [(Limits(seconds=0.3), "time limit of 0.3 s"), (Limits(seconds=60, memory_mb=80), "memory limit of 80 MB")],
)
def test_a_blow_up_is_stopped_and_leaves_no_circuit(tmp_path, limits, cause):
    compiled = CircuitCache(tmp_path, limits).fetch([HARD, "v0 -> v1"])
    assert cause in compiled.failures[HARD].cause
    assert share_of_models(compiled.circuits["v0 -> v1"]) == pytest.approx(3 / 4)
    assert sorted(path.suffix for path in tmp_path.rglob("*") if path.is_file()) == [".json", ".npz"]
    assert not compiler_children()
    assert cause in CircuitCache(tmp_path, limits, compile_many=None).fetch([HARD]).failures[HARD].cause


def test_a_failure_is_remembered_until_a_limit_is_raised(tmp_path):
    def attempts(limits, is_at_limit=True):
        asked = []

        def compile_many(shapes, _):
            asked.extend(shapes)
            return [(shape, Failure("it is too hard", is_at_limit)) for shape in shapes]

        assert "too hard" in CircuitCache(tmp_path, limits, compile_many).fetch(["v0"]).failures["v0"].cause
        return len(asked)

    assert [attempts(Limits(5, 100), is_at_limit=False) for _ in range(2)] == [1, 1]
    tried = [Limits(5, 100), Limits(5, 100), Limits(4, 90), Limits(6, 100), Limits(6, 101), Limits(6, 101)]
    assert list(map(attempts, tried)) == [1, 0, 0, 1, 1, 0]
    (entry,) = tmp_path.rglob("*.json")
    for damaged in (b"", b"\xff", b"[]", b'{"seconds": null}'):
        entry.write_bytes(damaged)
        assert [attempts(Limits(5, 100)) for _ in range(2)] == [1, 0]


def test_variables_go_in_the_order_of_plain_min_degree_elimination():
    rng = random.Random(0)
    for _ in range(300):
        count = rng.randint(1, 25)
        scopes = [rng.sample(range(count), min(count, rng.choice([1, 2, 2, 2, 3, 8]))) for _ in range(count)]
        graph = {v: {other for scope in scopes if v in scope for other in scope} - {v} for v in range(count)}
        left_behind = {}
        while graph:
            variable = min(graph, key=lambda v: (len(graph[v]), v))
            left_behind[variable] = around = graph.pop(variable)
            for other in around:
                graph[other] = (graph[other] | around) - {other, variable}
        order = list(left_behind)
        expected = [(v, min(around, key=order.index, default=None)) for v, around in left_behind.items()]
        assert list(eliminate(count, scopes).items()) == expected


def test_exactly_one_of_thousands_is_a_circuit_of_linear_size():
    with Compiler(Limits()) as compiler:
        circuit = compiler.compile(f"exactly_one({', '.join(f'v{number}' for number in range(3000))})")
    assert len(circuit.elements) <= 3 * 3000
    diagram = Diagram(circuit)
    assert diagram.log_shares[diagram.root].item() == pytest.approx(math.log(3000) - 3000 * math.log(2))


def test_a_killed_child_is_replaced():
    with Compiler(Limits()) as compiler:
        compiler.compile("v0")
        (child,) = compiler_children()
        child.kill()
        assert share_of_models(compiler.compile("v0 & v1")) == pytest.approx(1 / 4)


def test_a_shape_that_crashes_the_child_fails_alone():
    results = dict(compile_here(["v7", "v0 ^ v1"], Limits()))
    assert results["v7"] == Failure("the compiler crashed on it twice")
    assert share_of_models(results["v0 ^ v1"]) == pytest.approx(1 / 2)


def test_the_child_ignores_modules_in_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [entry for entry in sys.path if entry])
    with Compiler(Limits()) as compiler:
        assert share_of_models(compiler.compile("v0 | v1")) == pytest.approx(3 / 4)


def test_the_deepest_rule_that_parses_also_compiles():
    text = "a | b ^ c & (" * MAX_DEPTH + "d" + ")" * MAX_DEPTH
    with Compiler(Limits()) as compiler:
        circuit = compiler.compile(shape_of(parse(text))[0])
    # Where a is false, the rest is b if c is false, and d if c is true: an even number of `b ^` cancel.
    assert share_of_models(circuit) == pytest.approx(3 / 4)


def test_stored_circuits_are_reused_and_damaged_ones_recompiled(tmp_path):
    shape, asked = "exactly_one(v0, v1, v2)", []
    with Compiler(Limits()) as compiler:

        def compile_many(shapes, limits):
            asked.extend(shapes)
            return [(shape, compiler.compile(shape)) for shape in shapes]

        def fetch():
            compiled = CircuitCache(tmp_path, compile_many=compile_many).fetch([shape, shape])
            assert share_of_models(compiled.circuits[shape]) == pytest.approx(3 / 8)
            return compiled.reused

        assert (fetch(), fetch(), asked) == (0, 1, [shape])
        (entry,) = tmp_path.rglob("*.npz")
        whole = entry.read_bytes()
        for damaged in (b"", b"not an archive", whole[: len(whole) // 2]):
            entry.write_bytes(damaged)
            assert (fetch(), fetch()) == (0, 1)
        for place in range(0, len(whole), 23):
            entry.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
            fetch()


def test_beliefbank_compiles_whole_to_its_model_count(data_dir):
    rule_base = read_rules(data_dir / "beliefbank" / "constraints_v2.json")
    shape, slots = shape_of(conjoin(rule.formula for rule in rule_base.rules))
    with Compiler(Limits()) as compiler:
        circuit = compiler.compile(shape)
    log_share = Evaluator(circuit).log_probability(torch.zeros(1, len(slots), dtype=torch.float64)).item()
    assert len(slots) == 1702
    assert log_share + len(slots) * math.log(2) == pytest.approx(1086.1066, abs=1e-4)
