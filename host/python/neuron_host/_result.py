"""The one result shape, as an object."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Protocol

from ._errors import ApprovalRequiredError, NeuronHostError, exception_for
from ._records import ErrorInfo, Log, Proposal, Record, Usage

Outcome = Literal[
    "success", "error", "invalid", "denied", "approval_required", "timeout", "quota_exceeded"
]

_UNREAD: Any = object()


class _Raw(Protocol):
    @property
    def ok(self) -> bool: ...
    def value(self) -> Any: ...
    def json(self) -> str: ...


class CallResult(Mapping[str, Any]):
    """How a call ended. It is true if `ok`, and its keys are those of its JSON form."""

    __slots__ = ("_fields", "_raw", "_value")

    def __init__(self, raw: _Raw) -> None:
        self._raw = raw
        self._value = self._fields = _UNREAD

    @property
    def ok(self) -> bool:
        return self._raw.ok

    @property
    def value(self) -> Any:
        """What the neuron returned; `None` unless `ok`."""
        if self._value is _UNREAD:
            self._value = self._raw.value()
        return self._value

    @property
    def outcome(self) -> Outcome:
        return "success" if self._raw.ok else self["outcome"]

    @property
    def error(self) -> ErrorInfo | None:
        return None if self._raw.ok else self.get("error")

    @property
    def proposal(self) -> Proposal | None:
        """What a person must approve first."""
        return None if self._raw.ok else self.get("proposal")

    @property
    def changes(self) -> Record | None:
        """What a dry run would have committed."""
        return self.get("changes")

    @property
    def invocation_id(self) -> str:
        """Names the call in the journal, for `undo` and `annotate`."""
        return str(self.get("invocation_id", ""))

    @property
    def trace_id(self) -> str:
        return str(self.get("trace_id", ""))

    @property
    def logs(self) -> list[Log]:
        return list(self["logs"])

    @property
    def usage(self) -> Usage:
        usage: Usage = self["usage"]
        return usage

    @property
    def warnings(self) -> list[str]:
        return list(self.get("warnings", ()))

    def unwrap(self) -> Any:
        """The value, or else the failure as an exception."""
        if self._raw.ok:
            return self.value
        raise self._exception()

    def to_dict(self) -> dict[str, Any]:
        """A fresh copy, of plain dicts and lists."""
        fields: dict[str, Any] = json.loads(self._raw.json())
        return fields

    def to_json(self) -> str:
        return self._raw.json()

    def __getitem__(self, key: str) -> Any:
        return self._read()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __bool__(self) -> bool:
        return self._raw.ok

    def __repr__(self) -> str:
        key = next(key for key in ("value", "error", "proposal") if key in self)
        return f"CallResult(outcome={self.outcome!r}, {key}={self[key]!r})"

    def __reduce__(self) -> tuple[type[CallResult], tuple[_Raw]]:
        return CallResult, (_Copy(self._raw.ok, self._raw.json()),)

    def _read(self) -> dict[str, Any]:
        if self._fields is _UNREAD:
            fields = self.to_dict()
            kinds = {"error": ErrorInfo, "proposal": Proposal, "changes": Record, "usage": Usage}
            for key in kinds.keys() & fields.keys():
                fields[key] = kinds[key](fields[key])
            fields["logs"] = [Log(log) for log in fields["logs"]]
            if self._raw.ok:
                if self._value is _UNREAD:
                    self._value = fields["value"]
                fields["value"] = self._value
            self._fields = fields
        read: dict[str, Any] = self._fields
        return read

    def _exception(self) -> NeuronHostError:
        exception: NeuronHostError
        if proposal := self.proposal:
            message = f"proposal `{proposal.id}` awaits approval: {proposal.summary}"
            exception = ApprovalRequiredError(message, proposal.hint)
        else:
            error = self["error"]
            exception = exception_for(error.error_class, error.message, error.hint)
        exception.result = self
        return exception


class _Copy:
    """A result that was pickled, as for another process."""

    def __init__(self, ok: bool, whole: str) -> None:
        self.ok, self._whole = ok, whole

    def value(self) -> Any:
        return json.loads(self._whole).get("value")

    def json(self) -> str:
        return self._whole
