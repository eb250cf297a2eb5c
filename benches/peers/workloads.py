"""The scripts in `benches/workloads`. Each runs unchanged everywhere, and prints its answer."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .world import ROOT

DIRECTORY = ROOT / "benches/workloads"
# The value of a script's `SCALE` for each size of input.
SCALES = {"small": 2, "large": 100}


@dataclass(frozen=True)
class Script:
    name: str
    code: str
    language: str = "python"
    capabilities: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: str | Path) -> "Script":
        file = DIRECTORY / path
        language = "js" if file.suffix == ".js" else "python"
        return cls(file.stem.replace("_", " "), file.read_text(encoding="utf-8"), language)

    def sized(self, size: str) -> "Script":
        code = self.code.replace("SCALE = 100", f"SCALE = {SCALES[size]}", 1)
        return replace(self, name=f"{self.name}, {size}", code=code)

    def working_in(self, folder: Path) -> "Script":
        """With the right to read that folder, and to write its `summaries`."""
        code = self.code.replace('FOLDER = "."', f"FOLDER = {str(folder)!r}", 1)
        capabilities = (f"fs-read:{folder}", f"fs-write:{folder / 'summaries'}")
        return replace(self, code=code, capabilities=capabilities)

    @property
    def fields(self) -> dict[str, Any]:
        """As MCP, HTTP and the Python package take it."""
        return {"code": self.code, "language": self.language, "capabilities": [*self.capabilities]}


def scripts_in(directory: str) -> list[Script]:
    return [Script.read(path) for path in sorted((DIRECTORY / directory).glob("*.*"))]
