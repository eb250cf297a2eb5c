"""The other ways to run a script or a call."""

import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path

import eryx
from extism.extism import CompiledPlugin, Plugin

from .timing import Entrant
from .workloads import Script
from .world import peer_guest

EXTISM_TIMEOUT_MS = 20_000
NAMESPACES = [
    *("bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr"),
    *("--ro-bind-try", "/lib", "/lib", "--ro-bind-try", "/lib64", "/lib64"),
]
SYSTEM_PYTHON = ["/usr/bin/python3", "-I", "-S", "-c"]


def in_this_process(script: Script) -> Entrant:
    """Native CPython with no sandbox, no start-up and its imports already done."""

    def call() -> str:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(script.code, {"__name__": "__main__"})
        return output.getvalue()

    return Entrant(call)


def in_new_process(script: Script) -> Entrant:
    """A native `python` or `node`, with no sandbox."""
    program = ["node", "-e"] if script.language == "js" else [sys.executable, "-I", "-c"]
    return printing([*program, script.code])


def in_bubblewrap(script: Script, folder: Path) -> Entrant:
    return printing([*NAMESPACES, "--bind", str(folder), str(folder), *SYSTEM_PYTHON, script.code])


def printing(command: list[str]) -> Entrant:
    return Entrant(lambda: subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True))


def in_eryx(sandbox: eryx.Sandbox, script: Script) -> Entrant:
    return Entrant(
        lambda: sandbox.execute(script.code), lambda done: done.stdout_text.rstrip("\n") + "\n"
    )


def eryx_echo(sandbox: eryx.Sandbox, value: object) -> Entrant:
    code = f"result = {value!r}"
    return Entrant(lambda: sandbox.execute(code).result)


def compiled_by_extism(folder: Path | None = None) -> CompiledPlugin:
    """WASI makes a new plug-in dearer, so only one that reads a folder, as `/files`, has it."""
    target = "wasm32-wasip1" if folder else "wasm32-unknown-unknown"
    manifest = {
        "wasm": [{"path": str(peer_guest(target, "extism"))}],
        "timeout_ms": EXTISM_TIMEOUT_MS,
        "allowed_paths": {f"ro:{folder}": "/files"} if folder else None,
    }
    return CompiledPlugin(manifest, wasi=folder is not None, functions=[])


def in_new_plugin(compiled: CompiledPlugin, function: str, text: bytes) -> Entrant:
    return Entrant(lambda: Plugin(compiled).call(function, text), json.loads)
