"""The exports of the `interpreter` world. Importing this module builds the snapshot."""

from typing import Any

import neuron_guest.foundation  # noqa: F401
from neuron_guest import compiler, runner, snapshot
from neuron_guest.snapshot import preload, start


class WitWorld:
    """What the host calls. Each instance of the component serves one call."""

    def compile(self, sources: list[Any], request: str) -> tuple[bytes, str]:
        """Checks and compiles a neuron's files without running them."""
        start.resume()
        return compiler.compile_neuron({source.name: source.text for source in sources}, request)

    def run(self, program: bytes, input: str) -> str:
        """Calls the entry function, or runs the script."""
        start.resume()
        return runner.run(program, input)

    def test(self, program: bytes, name: str) -> str:
        """Runs one birth test."""
        start.resume()
        return runner.test(program, name)

    def warm(self, request: str) -> str | None:
        """Imports modules for a snapshot, or returns a request without one that cannot be kept."""
        start.resume()
        return preload.warm(request)


snapshot.prepare()
