"""A scratch workspace with the benchmarks' neurons, and where the built programs are."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import neuron_host

ROOT = Path(__file__).resolve().parents[2]
GUESTS = ROOT / "benches/guests"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
# The directory of the build to measure. `benches/run` names it.
BUILD = TARGET / os.environ.get("BUILD", "dist")
NEURON = str(BUILD / "neuron")

SMALL: dict[str, Any] = {"text": "hello, world"}
LARGE: dict[str, Any] = {
    "records": [{"id": n, "name": f"item {n}", "tags": ["a", "b"]} for n in range(5000)]
}

LOG_LINES = 400_000
SMALL_FILES = 5000
ROWS = 100_000


def peer_guest(target: str, name: str) -> Path:
    return TARGET / "guests" / target / "release" / f"{name}_guest.wasm"


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


class World:
    """It changes this process's environment, which the package and every child then share."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = root / "workspace/files"
        os.environ["NEURON_WORKSPACE"] = str(root / "workspace")
        os.environ["XDG_CONFIG_HOME"] = str(root / "config")
        os.environ["XDG_CACHE_HOME"] = str(TARGET / "tmp/cache")
        self.command("init")
        shutil.copy(GUESTS / "policy.yaml", root / "workspace")
        for guest in ("py-echo", "js-echo"):
            self.command("install", GUESTS / guest)
        # Another process calls the twin, so that the two do not share a journal.
        for name in ("echo", "echo-twin"):
            self.install_built(ROOT / "neurons/echo", name)
        self.install_built(ROOT / "tests/guests/probe", "probe", "capabilities: ['fs-read:.']")
        self.host = neuron_host.Host()

    def install_built(self, crate: Path, name: str, extra: str = "") -> None:
        """Installs a Rust neuron as it was last built, with `extra` lines in its manifest."""
        copy = self.root / name
        copy.mkdir()
        for file in ("body.wasm", "birth.yaml"):
            shutil.copy(crate / file, copy)
        manifest = (crate / "manifest.yaml").read_text()
        renamed = manifest.replace(f"name: {crate.name}", f"name: {name}", 1)
        (copy / "manifest.yaml").write_text(renamed + extra)
        self.command("install", copy)

    def command(self, *arguments: str | Path) -> Any:
        done = subprocess.run([NEURON, *arguments, "--json"], capture_output=True)
        if done.returncode:
            raise SystemExit(
                f"`neuron {arguments[0]}` failed: {(done.stdout + done.stderr).decode()}"
            )
        return json.loads(done.stdout)

    @cached_property
    def data(self) -> Path:
        """The folder that the scripts in `workloads/files` work on."""
        folder = self.log[0].parent
        for number in range(SMALL_FILES):
            note = folder / f"tree/folder-{number % 50}/note-{number}.txt"
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text("a line of text.\n" * (32 + number % 67))
        rows = ((f"region {number % 12}", number % 997) for number in range(ROWS))
        with closing(sqlite3.connect(folder / "sales.db")) as database, database:
            database.execute("CREATE TABLE sales (region TEXT, cents INTEGER)")
            database.executemany("INSERT INTO sales VALUES (?, ?)", rows)
        os.sync()
        return folder

    @cached_property
    def log(self) -> tuple[Path, float]:
        """A JSONL file of 50 MB, and the sum of its `value` fields."""
        path, total = self.files / "log.jsonl", 0.0
        with path.open("w") as log:
            for number in range(LOG_LINES):
                record = {
                    "ts": f"2026-05-04T08:{number // 60 % 60:02}:{number % 60:02}Z",
                    "level": "INFO",
                    "service": f"service-{number % 7}",
                    "msg": f"request {number} was served",
                    "value": (value := number % 1000 / 4),
                }
                print(json.dumps(record), file=log)
                total += value
            log.flush()
            os.fsync(log.fileno())
        return path, total
