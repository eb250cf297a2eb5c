"""The Python package: results, inputs and installing."""

import dataclasses
import datetime
import enum
import json
import pickle
import subprocess
import sys
from collections import OrderedDict
from decimal import Decimal
from pathlib import Path

import jsonschema
import pytest
from package_support import (
    BIRTH,
    BODY,
    PACKAGE_PATH,
    call,
    install,
    manifest,
    neuron_host,
    open_host,  # noqa: F401
    script,
)


def test_a_result_reads_as_attributes_as_keys_and_as_the_commands_json(host, world):
    install(host)
    result = host.invoke("doer", {"op": "log", "n": 1}, sender="ada", trace="t-1")
    assert result and result.ok and result.outcome == "success"
    assert result.value == result["value"] == result.unwrap() == {"n": 1}
    assert (result.error, result.proposal, result.trace_id) == (None, None, "t-1")
    assert [log.message for log in result.logs] == ["hello"]
    assert result.usage.fuel == result["usage"]["fuel"] > 0
    assert json.loads(json.dumps(dict(result))) == result.to_dict() == json.loads(result.to_json())
    assert pickle.loads(pickle.dumps(result)) == result
    assert result.keys() == world.run("invoke", "doer", "--input", "{}").keys()
    [row] = host.journal("doer", sender="ada")
    assert (row.invocation_id, row.trace_id) == (result.invocation_id, "t-1")


def test_a_failure_is_a_result_and_unwraps_to_its_exception(host):
    install(host, input_schema={"type": "object", "properties": {"a": {"type": "integer"}}})
    install(host, "hasty", quotas={"wall_time_s": 0.2})
    install(host, "liar", output_schema={"type": "object", "required": ["a"]})
    for name, input, error_class, exception in [
        ("doer", {"op": "fail"}, "neuron", neuron_host.NeuronError),
        ("doer", {"a": "x"}, "input_schema", neuron_host.InputSchemaError),
        ("doer", call("other"), "undeclared_synapse", neuron_host.UndeclaredSynapseError),
        ("hasty", {"op": "spin"}, "wall_time", neuron_host.QuotaExceededError),
        ("liar", {}, "output_schema", neuron_host.OutputSchemaError),
        ("nobody", {}, "not_found", neuron_host.NeuronNotFoundError),
    ]:
        result = host.invoke(name, input)
        error = result.error
        assert not result and result.value is None
        assert error["class"] == getattr(error, "class") == error.class_ == error_class
        with pytest.raises(exception) as raised:
            result.unwrap()
        assert (raised.value.error_class, raised.value.result) == (error_class, result)
        assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
        assert error.message in str(raised.value)


def test_values_survive_and_familiar_types_are_converted(host):
    @dataclasses.dataclass
    class Point:
        x: int

    class Colour(enum.Enum):
        RED = "red"

    install(host)
    exact = {"big": [2**2000, -(2**63) - 1, 2**63], "f": [0.1, 1e300, 2.0], "s": 'é😀\0"\n\\'}
    exact |= {"flags": [True, False, None], "empty": [{}, []]}
    assert repr(host.invoke("doer", exact).unwrap()) == repr(exact)
    reordered = OrderedDict(a=1, b=2)
    reordered.move_to_end("a")
    given = [Path("/a b"), datetime.date(2030, 1, 2), Decimal("1.5"), Point(1), Colour.RED]
    given += [(1, 2), {2, 1}, {7: 1}, reordered]
    expected = ["/a b", "2030-01-02", 1.5, {"x": 1}, "red", [1, 2], [1, 2], {"7": 1}]
    expected += [{"b": 2, "a": 1}]
    assert repr(host.invoke("doer", {"v": given}).unwrap()) == repr({"v": expected})
    assert host.invoke("doer").unwrap() == {}


def test_the_interpreter_sets_how_long_an_integer_may_be(host):
    install(host)
    result = host.invoke("doer", {"op": "power", "of_ten": 4400})
    with pytest.raises(ValueError, match="set_int_max_str_digits"):
        result.unwrap()
    usual = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        assert result.unwrap() == {"n": 10**4400}
    finally:
        sys.set_int_max_str_digits(usual)


def test_input_that_json_cannot_hold_is_refused_with_its_place(host):
    install(host)
    cycle, wide = [], ["x" * 2**20]
    cycle.append(cycle)
    for _ in range(60):
        wide = [wide, wide]
    for value, problem in [
        (float("nan"), "not a finite number"),
        (Decimal("Infinity"), "not a finite number"),
        (b"raw", "base64"),
        (object(), "`object` has no JSON form"),
        ("\ud800", "surrogates"),
        ({(1, 2): 3}, "a key must be"),
        (10**5000, "4300 digits"),
        (cycle, "contains itself"),
        (wide, "larger than 32 MiB"),
    ]:
        error = host.invoke("doer", {"list": [0, value]}).error
        assert error.error_class == "input_schema"
        assert problem in error.message and '["list"][1]' in error.message
    assert "appears twice" in host.invoke("doer", {1: 1, "1": 2}).error.message
    assert "must be a JSON object" in host.invoke("doer", [1]).error.message
    assert host.journal("doer") == []


def test_wrong_options_are_named(host):
    with pytest.raises(TypeError, match=r"`sendr`.*`sender`"):
        host.invoke("doer", {}, sendr="ada")
    with pytest.raises(TypeError, match="`dry_run`"):
        host.invoke("doer", {}, dry_run="no")
    assert "read_only" in host.invoke("doer", {}, autonomy="readonly").error.hint
    host.close()
    assert "closed" in host.invoke("doer").error.message


def test_notes_recording_dry_run_and_undo(host, world):
    install(host, capabilities=["fs-write:$path"])
    target = world.files / "a.txt"
    write = {"op": "write", "path": "a.txt", "text": "new"}
    dry = host.invoke("doer", write, cwd=world.files, dry_run=True)
    assert "+new" in json.dumps(dry.changes) and not target.exists()
    done = host.invoke("doer", write, cwd=world.files, record=True, goal="g", gap_pre=1, cost_eur=1)
    assert target.read_text() == "new"
    host.annotate(done.invocation_id, gap_post=0.25)
    [row] = host.journal("doer", limit=1)
    assert (row.utility, row.cost_cents) == (0.75, 100) and row.goal_hash
    assert len(host.journal("doer", before=done.invocation_id)) == 1
    assert host.replay(done.invocation_id).same_result
    with pytest.raises(neuron_host.NeuronNotFoundError):
        host.undo(done.invocation_id, sender="ada")
    assert host.undo(done.invocation_id) == [target] and not target.exists()


def test_installing_from_a_directory_and_rolling_back(host, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    (source / "manifest.yaml").write_text(json.dumps(manifest(version="2.0.0")))
    (source / "body.py").write_text(BODY)
    (source / "birth.yaml").write_text(json.dumps(BIRTH))
    install(host)
    report = host.install(source)
    assert (report.name, report["version"], report.tests_passed) == ("doer", "2.0.0", 1)
    assert host.rollback("doer").version == "1.0.0"
    host.remove("doer")
    assert host.invoke("doer").error.error_class == "not_found"


@pytest.mark.anyio
@pytest.mark.embedded
async def test_installing_without_blocking(host, world):
    test = "from body import run\n\n\nasync def test_it(ctx):\n    assert await run(ctx) == {}\n"
    report = await host.ainstall_source(manifest(), BODY, test_birth=test, fixtures={"a": b"\xff"})
    installed = world.workspace / "neurons/doer"
    assert (installed / "fixtures/a").read_bytes() == b"\xff"
    assert (await host.ainstall(installed)).digest == report.digest
    assert (await host.acreate(manifest("other"), BODY, birth=BIRTH, sender="bot")).ok


def test_the_manuals_first_example_runs(world):
    manual = Path(__file__).parents[2] / "docs/python-package.md"
    example = manual.read_text().split("```python\n")[1].split("```")[0]
    assert subprocess.check_output(**script(world, example)) == "3\n"


def test_a_bad_install_raises_and_a_bad_creation_is_a_result(host):
    wrong = [{"name": "wrong", "input": {}, "expect": {"value": {"a": 1}}}]
    with pytest.raises(neuron_host.BirthTestError):
        host.install_source(manifest(), BODY, birth=wrong)
    with pytest.raises(neuron_host.ManifestError, match=r"body\.py:1"):
        host.install_source(manifest(), "async def run(:", birth=BIRTH)
    assert host.create(manifest(), BODY, birth=wrong).error.error_class == "birth_test"
    assert host.load_all() == []


def test_a_damaged_component_is_reported_by_the_compiler_child(host):
    with pytest.raises(neuron_host.ManifestError, match="not valid"):
        host.install_source(manifest(), b"\0asm\x0d\0\x01\0\x63\x01\0", birth=BIRTH)


def test_an_agents_creation_meets_the_policy(host):
    assert host.create(manifest(), BODY, birth=BIRTH, sender="bot").value["name"] == "doer"
    keeper = manifest("keeper", capabilities=["kv"])
    assert host.create(keeper, BODY, birth=BIRTH, autonomy="read_only").outcome == "denied"
    asked = host.create(keeper, BODY, birth=BIRTH, sender="bot")
    assert host.review(asked.proposal.id).preview["sources"]["body.py"] == BODY
    assert host.approve(asked.proposal.id, sender="bot").value["name"] == "keeper"


def test_tool_definitions(host):
    schema = {"type": "object", "properties": {"a": {"type": "integer"}}}
    install(host, input_schema=schema)
    install(host, "either", input_schema={"anyOf": [{"required": ["a"]}, {"required": ["b"]}]})
    install(host, "fetcher", capabilities=["http:example.com"])
    named = {"name": "doer", "description": "Does as it is told."}
    doer, either = host.tool_definitions("anthropic", fixed=False, autonomy="read_only")
    assert doer == {**named, "input_schema": schema}
    assert either["input_schema"] == {"type": "object", "properties": {}}
    assert '"anyOf"' in either["description"]
    jsonschema.Draft202012Validator.check_schema(either["input_schema"])
    chat = host.tool_definitions("openai", fixed=False)
    responses = host.tool_definitions("openai-responses", fixed=False)
    assert len(chat) == 3
    assert chat[0] == {"type": "function", "function": {**named, "parameters": schema}}
    assert responses[0] == {"type": "function", **named, "parameters": schema, "strict": False}
    with pytest.raises(ValueError, match="anthropic"):
        host.tool_definitions("other")


def test_the_package_is_also_the_command(host, world):
    install(host)
    command = [sys.executable, "-m", "neuron_host", "invoke", "--json"]
    options = {"env": {**world.env, "PYTHONPATH": PACKAGE_PATH}, "capture_output": True}
    done = subprocess.run([*command, "doer", "--input", '{"é": 1}'], **options)
    assert (done.returncode, json.loads(done.stdout)["value"]) == (0, {"é": 1})
    assert subprocess.run([*command, "nobody", "--input", "{}"], **options).returncode == 2
