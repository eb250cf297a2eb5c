"""Runs the manual's commands and code, from the Markdown itself, and compares the output shown."""

import json
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from conftest import CACHE, NEURON, ROOT
from manual_support import Block, Reader, blocks
from mcp import Client, StdioServerParameters
from test_mcp_everyday import pdf

GUIDES = ["README.md", "docs/tutorial.md", "docs/concepts.md", "docs/recipes.md"]
REFERENCE = [
    f"docs/{page.name}"
    for page in sorted((ROOT / "docs").glob("*.md"))
    if f"docs/{page.name}" not in GUIDES and "```console" in page.read_text()
]
INTRODUCTION, *RECIPES = (ROOT / "docs/recipes.md").read_text().split("\n## ")

# The blocks of the guides that are neither a file nor a transcript, by how they start.
NOT_RUN = {
    "# Build, test, sign and call an example": "It builds the release binary and runs this suite.",
    "cargo install": "It builds the release binary. `tests/wheel` tries each way to install.",
    "claude mcp add": "It needs another program. The tutorial's test starts the same server.",
    '{"mcpServers"': "It is a setting, which the tutorial's test gives to an MCP client.",
}
TOKEN = "a-token-for-the-mock"


@pytest.fixture
def reader():
    # A summary shortens long paths, and pytest's own directories are long.
    with tempfile.TemporaryDirectory() as root:
        yield Reader(Path(root).resolve(), NEURON, CACHE)


def page(name):
    return (ROOT / name).read_text()


def follow_all(reader, markdown):
    for block in blocks(markdown):
        is_excused = block.text.startswith(tuple(NOT_RUN))
        assert is_excused or reader.follow(block), f"nothing runs this block:\n{block.text}"


@contextmanager
def github_mock():
    """Gives the `HOST:PORT` of a loopback server that answers as GitHub's `/user` does."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = (self.path, self.headers["Authorization"]) == ("/user", f"Bearer {TOKEN}")
            self.send_response(200 if is_known else 401)
            self.end_headers()
            self.wfile.write(b'{"login": "ada", "public_repos": 12}' if is_known else b"{}")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def equip(reader, github):
    """Gives the reader what the recipes ask them to bring: a token and a PDF."""
    reader.stand_ins |= {"https://api.github.com": f"http://{github}", "api.github.com": github}
    reader.env["GITHUB_TOKEN"] = TOKEN
    (reader.directory / "lease.pdf").write_text(pdf("Rent is due on the first of each month."))


@pytest.mark.parametrize("name", ["README.md", "docs/concepts.md"])
def test_a_guide_runs_as_written(reader, name):
    follow_all(reader, page(name))


@pytest.mark.anyio
async def test_the_tutorial_runs_as_written_and_an_agent_finds_its_neuron(reader):
    tutorial = page("docs/tutorial.md")
    follow_all(reader, tutorial)

    (setting,) = (block.text for block in blocks(tutorial) if block.language == "json")
    server = json.loads(setting)["mcpServers"]["neurons"]
    assert f"-- {' '.join([server['command'], *server['args']])}\n" in tutorial
    async with Client(StdioServerParameters(**server, env=reader.env)) as client:
        tools = {tool.name for tool in (await client.list_tools()).tools}
    assert {"run_code", "save_neuron", "sort-folder"} <= tools


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.splitlines()[0])
def test_a_recipe_runs_on_its_own(reader, recipe):
    follow_all(reader, INTRODUCTION)
    with github_mock() as github:
        equip(reader, github)
        follow_all(reader, recipe)


@pytest.mark.parametrize("name", REFERENCE)
def test_the_transcripts_of_a_reference_page_are_true(reader, name):
    for block in blocks(page(name)):
        reader.follow(block)


def test_every_excuse_is_still_needed():
    texts = [block.text for name in GUIDES for block in blocks(page(name))]
    assert [start for start in NOT_RUN if not any(text.startswith(start) for text in texts)] == []


@pytest.mark.parametrize(
    "transcript",
    [
        "$ echo one\ntwo\n",
        "$ echo one; echo two\none\n",
        "$ false\n",
        "$ echo 0123456789abcdef\naaaaaaaaaaaaaaaa\n$ echo fedcba9876543210\naaaaaaaaaaaaaaaa\n",
    ],
)
def test_a_transcript_that_is_untrue_fails(reader, transcript):
    with pytest.raises(AssertionError):
        reader.follow(Block("console", transcript, None))
