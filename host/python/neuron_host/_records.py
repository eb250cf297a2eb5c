"""What the host reports: dicts, ready for `json.dumps`, whose keys are also attributes."""

import re
from datetime import datetime
from typing import Any, Literal


class Record(dict[str, Any]):
    """A JSON object from the host."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}") from None


class ErrorInfo(Record):
    """Why a call failed."""

    __slots__ = ()
    message: str
    hint: str

    @property
    def error_class(self) -> str:
        """The key `class`, which is a keyword in Python."""
        error_class: str = self["class"]
        return error_class

    class_ = cls = kind = error_class

    def __str__(self) -> str:
        text = f"{self.error_class}: {self.message}"
        return f"{text}\nhint: {self.hint}" if self.hint else text


class Usage(Record):
    """What a call and its callees spent."""

    __slots__ = ()
    fuel: int
    cpu_ms: float
    wall_ms: float
    peak_memory_bytes: int
    output_bytes: int
    written_bytes: int


class Log(Record):
    """Something that a neuron logged or printed."""

    __slots__ = ()
    level: str
    message: str


class Proposal(Record):
    """What a person is asked to approve."""

    __slots__ = ()
    id: str
    kind: Literal["run", "commit", "install", "undo", "use"]
    sender: str
    neuron: str
    summary: str
    effects: list[str]
    reversibility: str
    risk: str
    expires_at: str


class InstallReport(Record):
    """What an install did."""

    __slots__ = ()
    name: str
    version: str
    digest: str
    state: str
    tests_passed: int
    warnings: list[str]


def moment(text: str | None) -> datetime | None:
    """The time that an RFC 3339 text names, if it is one."""
    if text is None:
        return None
    # Python 3.10 reads neither `Z` nor fractions of other lengths.
    text = re.sub(r"\.(\d+)", lambda digits: f".{digits[1][:6]:0<6}", text).replace("Z", "+00:00")
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None
