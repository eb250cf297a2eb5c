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

    def __init__(self, root):
        self.root = root
        self.binary = str(NEURON)
        self.home = root / "home"
        self.workspace = root / "workspace"
        self.files = self.workspace / "files"
        self.home.mkdir()
        self.env = {
            **os.environ,
            "HOME": str(self.home),
            "NEURON_WORKSPACE": str(self.workspace),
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
        (self.workspace / "policy.yaml").write_text(text)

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


@pytest.fixture
def world(tmp_path):
    return World(tmp_path.resolve())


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
