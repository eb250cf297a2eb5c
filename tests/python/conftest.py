"""A scratch world for each test, and the `neuron` binary inside it."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from mcp_support import Connector, RawClient

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
NEURON = Path(os.environ.get("NEURON_BIN", TARGET / "debug/neuron")).resolve()
# Compiled code and the Python interpreter take seconds to make, so all worlds share them.
CACHE = (TARGET / "tmp/cache").resolve()


class World:
    """A home, a workspace and a key of its own."""

    def __init__(self, root, store=None):
        self.root = root
        self.store = store
        self.binary = str(NEURON)
        self.home = root / "home"
        self.workspace = root / "workspace"
        self.files = self.workspace / "files"
        self.home.mkdir()
        self.env = {
            **os.environ,
            "HOME": str(self.home),
            "NEURON_WORKSPACE": str(self.workspace),
            "NEURON_STORE": store or "",
            "NEURON_DRAIN_S": "0",
            "XDG_CONFIG_HOME": str(root / "config"),
            "XDG_CACHE_HOME": str(CACHE),
            # On a busy machine, no call should end early as "still preparing".
            "NEURON_MCP_TIMEOUT_S": "600",
        }
        self.run("init")

    def run(self, *arguments, status=0):
        """What a command prints with `--json`. It must exit with `status`."""
        command = [self.binary, *map(str, arguments), "--json"]
        done = subprocess.run(
            command, env=self.env, cwd=self.home, stdin=subprocess.DEVNULL, capture_output=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    def spawn(self, *arguments, **options):
        return subprocess.Popen([self.binary, *arguments], env=self.env, cwd=self.home, **options)

    def install(self, name, body, **manifest):
        """Installs a Python neuron, with these fields in its manifest."""
        defaults = {
            "name": name,
            "version": "1.0.0",
            "purpose": "A test neuron.",
            "input_schema": {"type": "object"},
            "output_schema": {},
        }
        source = self.root / "sources" / name
        source.mkdir(parents=True, exist_ok=True)
        (source / "manifest.yaml").write_text(json.dumps(defaults | manifest))
        (source / "body.py").write_text(body)
        (source / "test_birth.py").write_text(
            "import body\n\n\ndef test_loads():\n    assert callable(body.run)\n"
        )
        return self.run("install", source)

    def policy(self, text):
        """On PostgreSQL it must be valid, and it leaves `policy.saved` in the audit log."""
        file = (self.root if self.store else self.workspace) / "policy.yaml"
        file.write_text(text)
        if self.store:
            self.run("policy", "set", file)

    def token(self, sender="owner", role="agent", *flags):
        return self.run("token", "create", "--sender", sender, "--role", role, *flags)["token"]


@dataclass
class Server:
    url: str
    sign_in_link: str | None
    process: subprocess.Popen


@pytest.fixture(scope="session", autouse=True)
def built_binary():
    assert NEURON.is_file(), f"{NEURON} is missing: run `cargo build`, or set NEURON_BIN"


@pytest.fixture(scope="session")
def node_packages():
    """The directory in which the pinned npm packages are installed. It needs Node.js 20 and npm."""
    directory = Path(__file__).parent / "conformance"
    lock, installed = directory / "package-lock.json", directory / "node_modules/.package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < lock.stat().st_mtime:
        command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(command, cwd=directory, check=True)
    return directory


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def postgres():
    """Sends a command to a PostgreSQL server of the tests' own, and gives its answer."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([ROOT / "tests/postgres"], **pipes) as server:

        def ask(command):
            print(command, file=server.stdin, flush=True)
            return server.stdout.readline().strip()

        assert server.stdout.readline(), "PostgreSQL did not start"
        yield ask


@pytest.fixture
def database(postgres):
    """The address of an empty database."""
    url = postgres("new")
    yield url
    postgres(f"drop {url}")


@pytest.fixture
def world(tmp_path, request):
    """It is on PostgreSQL if NEURON_TEST_STORE or the mark `clustered` says so."""
    marks = {mark.name for mark in request.node.iter_markers()}
    is_clustered = os.environ.get("NEURON_TEST_STORE") == "postgres" or "clustered" in marks
    needs_store = is_clustered and "embedded" not in marks
    return World(tmp_path.resolve(), request.getfixturevalue("database") if needs_store else None)


def pytest_configure(config):
    config.addinivalue_line("markers", "clustered: its world is always on PostgreSQL")
    config.addinivalue_line("markers", "embedded: it looks into the embedded store's files")


@pytest.fixture
def serve(world):
    """Starts `neuron serve` on a free loopback port. It is stopped when the test ends."""
    processes = []

    def start(*arguments, listen="127.0.0.1:0"):
        command = ["serve", "--listen", listen, "--json", *arguments]
        process = world.spawn(*command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        processes.append(process)
        ready = json.loads(process.stdout.readline())
        return Server(ready["url"].rstrip("/"), ready.get("sign_in_link"), process)

    yield start
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.communicate(timeout=30)
        finally:
            process.kill()


@pytest.fixture(params=["stdio-auto", "stdio-legacy", "http-auto", "http-legacy"])
def connect(request, world, serve):
    """The official MCP client, in each transport and life cycle."""
    return Connector(world, serve, *request.param.split("-"))


@pytest.fixture
def raw(request, world):
    """An MCP client that writes what it likes."""
    client = RawClient(world, on_sockets=getattr(request, "param", "pipes") == "sockets")
    yield client
    assert client.close() == 0
