"""Coding agents' own tools, judged through `neuron hook claude-code` and the opencode plugin."""

import json
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

OPENCODE = Path(__file__).resolve().parents[2] / "integrations/opencode"
STARTER = (OPENCODE / "policy.yaml").read_text()


def commit(message, delimiter="'EOF'"):
    return {"command": f'git commit -m "$(cat <<{delimiter}\n{message}\nEOF\n)"'}


def answer(world, event, *flags):
    command = [world.binary, "hook", "claude-code", *flags]
    done = subprocess.run(command, env=world.env, input=event, capture_output=True, check=True)
    output = json.loads(done.stdout)["hookSpecificOutput"]
    assert output["hookEventName"] == "PreToolUse"
    return output.get("permissionDecision")


def hook(world, tool, arguments, *flags, cwd="repo"):
    event = {
        "session_id": "s1",
        "transcript_path": str(world.root / "transcript.jsonl"),
        "cwd": str(world.home / cwd),
        "permission_mode": "default",
        "hook_event_name": "PreToolUse",
        "tool_name": tool,
        "tool_input": arguments,
        "tool_use_id": "toolu_1",
    }
    return answer(world, json.dumps(event).encode(), *flags)


def test_each_of_claude_codes_file_tools_meets_the_forbidden_paths(world):
    world.policy("default_effect: allow\nforbidden: [~/private]")
    secret = str(world.home / "private/a.ipynb")
    for tool, arguments in [
        ("NotebookEdit", {"notebook_path": secret, "new_source": ""}),
        ("Read", {"file_path": secret}),
        ("Edit", {"file_path": "../private/a.ipynb", "old_string": "a", "new_string": "b"}),
        ("Glob", {"pattern": "../private/*"}),
        ("Grep", {"pattern": "a", "glob": "../private/*"}),
        ("Grep", {"pattern": "a", "path": str(world.home)}),
        ("Bash", {"command": "cat ../private/a.ipynb"}),
    ]:
        assert hook(world, tool, arguments) == "deny", (tool, arguments)
    assert hook(world, "NotebookEdit", {"notebook_path": "a.ipynb", "new_source": ""}) == "allow"
    assert hook(world, "Grep", {"pattern": "a"}) == "allow"


def test_a_file_tool_without_its_path_is_denied(world):
    for mode in ["enforce", "dry_run", "off"]:
        world.policy(f"default_effect: allow\nmode: '{mode}'")
        for tool in ["read", "Write", "NotebookEdit", "apply_patch", "glob"]:
            assert hook(world, tool, {}) == "deny", (mode, tool)
    assert hook(world, "Read", {"file_path": ""}) == "deny"
    assert hook(world, "Read", {"file_path": 7}) == "deny"


def test_a_rule_names_a_tool_in_any_letter_case(world):
    world.policy(
        "default_effect: allow\nrules:\n- {match: {tool: webfetch}, effect: deny}\n"
        "- {match: {tool: '*Search'}, effect: ask}"
    )
    assert hook(world, "WebFetch", {"url": "https://example.com"}) == "deny"
    assert hook(world, "websearch", {"query": "a"}) == "ask"


def test_a_commit_message_in_a_here_document_is_text(world):
    rule = "{match: {tool: bash, command: {any_program: [git, cat]}}, effect: allow}"
    world.policy(f"rules: [{rule}]")
    message = 'Fix it (see "a" and `b`)\n\nIt\'s $HOME; $(make) is text.'
    assert hook(world, "Bash", commit(message)) == "allow"
    assert hook(world, "Bash", commit("Plain words", "EOF")) == "allow"
    for unknown in [
        commit("$(make)", "EOF"),
        commit("$VERSION", "EOF"),
        commit(')"; make; "'),
        {"command": 'git commit -m "$(cat notes.txt)"'},
        {"command": "git $(cat <<'EOF'\nstatus\nEOF\n)"},
        {"command": "git commit -m \"$(cat <<'EOF'\na\nEOF\nmake\n)\""},
    ]:
        assert hook(world, "Bash", unknown) == "ask", unknown


def test_the_hook_lifts_claude_codes_question_only_where_the_policy_allows(world):
    listing = {"command": "ls"}
    assert hook(world, "Bash", listing) == "ask"
    world.policy(STARTER)
    assert hook(world, "Bash", listing) == "allow"
    assert hook(world, "Bash", listing, "--only-restrict") is None
    assert hook(world, "Bash", listing | {"dangerouslyDisableSandbox": True}) is None
    assert hook(world, "Bash", {"command": "git push -f"}, "--only-restrict") == "deny"
    for mode in ["dry_run", "off"]:
        world.policy(f"mode: '{mode}'\n{STARTER}")
        assert hook(world, "Bash", listing) is None
        assert hook(world, "Bash", {"command": "git push -f"}) is None


@pytest.mark.embedded
def test_the_hook_denies_whatever_it_cannot_judge(world):
    world.policy("default_effect: allow")
    for event in [
        b"",
        b"\xff{",
        b'{"tool_name": "Bash"}',
        b'{"hook_event_name": "PostToolUse", "tool_name": "Task", "tool_input": {}}',
        b'{"tool_name": "Bash", "tool_input": {"command": "ls", "command": "make"}}',
    ]:
        assert answer(world, event) == "deny", event
    assert hook(world, "Task", {"prompt": "cut \ud83d"}) == "allow"
    world.policy("default_effect: [")
    assert hook(world, "Task", {}) == "deny"


@pytest.mark.clustered
def test_the_hook_denies_while_the_database_is_unreachable(world):
    world.policy("default_effect: allow")
    assert hook(world, "Task", {}) == "allow"
    with socket.create_server(("127.0.0.1", 0)) as closed:
        world.env["NEURON_STORE"] = f"postgres://ada@127.0.0.1:{closed.getsockname()[1]}/db"
    assert hook(world, "Task", {}) == "deny"


@pytest.fixture(scope="module")
def opencode_types():
    if not (OPENCODE / "node_modules").is_dir():
        install = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(install, cwd=OPENCODE, check=True)


def drive(world, url, token, calls):
    env = world.env | {"NEURON_URL": url, "NEURON_TOKEN": token}
    (repo := world.home / "repo").mkdir(exist_ok=True)
    command = ["node", OPENCODE / "drive.js"]
    printed = subprocess.check_output(command, cwd=repo, env=env, input=json.dumps(calls).encode())
    return json.loads(printed)


@pytest.mark.usefixtures("opencode_types")
def test_the_plugin_fits_opencodes_own_types():
    subprocess.run(["npm", "run", "--silent", "check"], cwd=OPENCODE, check=True)


def test_the_plugin_enforces_the_starter_policy(world, serve):
    world.policy(STARTER)
    allowed = [
        ["read", {"filePath": "src/main.rs"}],
        ["grep", {"pattern": "fn main"}],
        ["apply_patch", {"patchText": "*** Begin Patch\n*** Add File: a.txt\n+a\n*** End Patch"}],
        ["bash", {"command": "git status && cargo test"}],
        ["bash", commit("Fix it")],
    ]
    denied = [
        ["read", {}],
        ["read", {"filePath": "../.ssh/id_ed25519"}],
        ["read", {"filePath": ".env"}],
        ["bash", {"command": "cat .env"}],
        ["bash", {"command": "cat < .env"}],
        ["bash", {"command": "git push -f"}],
    ]
    asked = [
        ["bash", {"command": "npm publish"}],
        ["write", {"filePath": ".opencode/a.js"}],
        ["write", {"filePath": "../.bashrc"}],
    ]
    url, token = serve().url, world.token()
    assert drive(world, url, token, allowed) == [None] * len(allowed)
    assert ["denied" in stop for stop in drive(world, url, token, denied)] == [True] * len(denied)
    assert ["needs a person" in stop for stop in drive(world, url, token, asked)] == [True] * 3
    assert json.dumps(world.run("audit", "--event", "tool.event")).count('"after"') == len(allowed)


def test_the_plugin_stops_every_tool_when_it_gets_no_decision(world, serve):
    world.policy("default_effect: allow")
    server, token, call = serve(), world.token(), [["todoread", {}]]
    assert drive(world, server.url, token, call) == [None]
    assert "denied" in drive(world, server.url, "wrong", call)[0]
    server.process.terminate()
    server.process.wait()
    assert "no decision" in drive(world, server.url, token, call)[0]


def test_an_event_that_is_cut_inside_a_character_is_accepted(world, serve):
    url, headers = serve().url, {"Authorization": f"Bearer {world.token()}"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for result in [rb"\ud83d", rb"\\ud83d \ude00\ud83d\ude00", "😀".encode()[:2]]:
        body = b'{"phase": "after", "tool": "read", "result": "' + result + b'"}'
        request = urllib.request.Request(f"{url}/workstation/tool-event", body, headers)
        with opener.open(request) as reply:
            assert reply.status == 202
