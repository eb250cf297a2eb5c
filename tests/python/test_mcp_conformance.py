"""The official conformance suite, against `neuron serve`. It needs Node.js 20 and npm.

Every server scenario runs. Each must pass, unless it is listed here with the reason why not.
"""

import json
import re
import subprocess
from fnmatch import fnmatch

import pytest
from mcp_support import CURRENT

EVERY_REVISION = [
    "tools-list",
    "tools-call-simple-text",
    "tools-call-error",
    "json-schema-2020-12",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]
WITH_HANDSHAKE = ["server-initialize", "ping", "tools-call-elicitation", "server-sse-polling"]
STATELESS = [
    "server-stateless",
    "caching",
    "http-header-validation",
    "input-required-result-unsupported-methods",
]

# Scenarios, or `scenario/check`.
DOES_NOT_APPLY = {
    "the server offers only tools": [
        "prompts-*",
        "resources-*",
        "sep-2164-resource-not-found",
        "completion-complete",
        "logging-set-level",
        "tools-call-with-logging",
        "tools-call-with-progress",
        "input-required-result-non-tool-request",
        "caching/sep-2549-prompts-*",
        "caching/sep-2549-resources-*",
        "server-stateless/sep-2575-server-sends-prompts-*",
    ],
    "a neuron returns JSON, never media": [
        "tools-call-audio",
        "tools-call-image",
        "tools-call-embedded-resource",
        "tools-call-mixed-content",
    ],
    "no tool needs sampling, roots or any other capability of the client": [
        "tools-call-sampling",
        "input-required-result-basic-sampling",
        "input-required-result-basic-list-roots",
        "input-required-result-multiple-input-requests",
        "input-required-result-capability-check",
        "server-stateless/sep-2575-server-rejects-undeclared-capability",
        "server-stateless/sep-2575-missing-capability-http-400",
    ],
    "it wants a form of its own, and the only form here is an approval": [
        "elicitation-sep1034-defaults",
        "elicitation-sep1330-enums",
    ],
    "the name of its tool is too long for a neuron; see test_mcp_approvals.py": [
        "input-required-result-basic-elicitation",
        "input-required-result-ignore-extra-params",
        "input-required-result-missing-input-response",
        "input-required-result-multi-round",
        "input-required-result-request-state",
        "input-required-result-result-type",
        "input-required-result-tampered-state",
        "input-required-result-validate-input",
    ],
    "it wants a tool that changes the list at each call": [
        "server-stateless/sep-2575-server-sends-tools-list-changed-on-subscription"
    ],
    "model APIs refuse a whole request for an `allOf` at the top of one tool's schema": [
        "json-schema-2020-12/sep-2106-composition-keywords-preserved"
    ],
    "arguments are never mirrored in headers": ["http-custom-header-server-validation"],
}

ADDRESS = {
    "type": "object",
    "properties": {"street": {"type": "string"}, "city": {"type": "string"}},
}
RICH_SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", **ADDRESS}},
    "properties": {
        "address": {"$ref": "#/$defs/address"},
        **{name: {"type": "string"} for name in ("name", "contactMethod", "phone", "email")},
    },
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


@pytest.fixture
def subjects(world):
    """The tools that the scenarios call by name, as ordinary neurons."""
    start = "async def run(ctx, **input):\n    "
    world.install("test_simple_text", start + "return 'Some text.'")
    world.install("test_error_handling", start + "raise ValueError('on purpose')")
    world.install("test_logging_tool", start + "ctx.log('a line')")
    world.install("test_reconnection", start + "return 'done'")
    world.install("json_schema_2020_12_tool", start + "return input", input_schema=RICH_SCHEMA)
    for name in ("test_elicitation", "test_streaming_elicitation"):
        world.install(name, start + "return 'approved'", capabilities=["fs-read:~/notes"])


def applies(name):
    return not any(fnmatch(name, each) for names in DOES_NOT_APPLY.values() for each in names)


@pytest.mark.parametrize(
    ("package", "revision", "scenarios"),
    [
        ("stable", "2025-11-25", WITH_HANDSHAKE),
        ("next", "2025-11-25", [*WITH_HANDSHAKE, "server-session-lifecycle"]),
        ("next", CURRENT, STATELESS),
    ],
)
def test_conformance(world, subjects, serve, node_packages, package, revision, scenarios):
    results = world.root / "results"
    command = [
        "node",
        "--import",
        "./preload.js",
        f"node_modules/conformance-{package}/dist/index.js",
    ]
    command += ["server", "--url", f"{serve().url}/mcp", "--suite", "all"]
    command += ["--spec-version", revision, "--output-dir", results]
    env = world.env | {"NEURON_TOKEN": world.token("owner", "agent", "--elicitation")}
    # Its exit status counts the scenarios that do not apply.
    done = subprocess.run(
        command, cwd=node_packages, env=env, capture_output=True, text=True, timeout=300
    )
    passed, failed = set(), []
    for report in results.glob("*/checks.json"):
        scenario = re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", report.parent.name)[1]
        for check in json.loads(report.read_text()):
            if not applies(scenario) or not applies(f"{scenario}/{check['id']}"):
                continue
            if check["status"] == "SUCCESS":
                passed.add(scenario)
            elif check["status"] != "INFO":
                failed.append((scenario, check["id"], check["status"], check.get("errorMessage")))
    assert not failed
    assert passed == {*EVERY_REVISION, *scenarios}, done.stderr
