"""`AgentSession`: one conversation of a model with the host."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from . import _definitions, _native, _tools
from ._options import Autonomy
from ._records import Proposal
from ._result import CallResult

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._host import Host

#: Puts a proposal to the person. True approves it, False rejects it, and None leaves it pending.
Ask = Callable[[Proposal], bool | None]


class SessionOptions(TypedDict, total=False):
    """Whom a model acts for, and how that person is asked."""

    sender: str | None
    autonomy: Autonomy | None
    ask: Ask | None


@dataclass(frozen=True)
class ModelReply:
    """What came of a model's tool call."""

    #: What to give the model. It is bounded, and says how to read the rest.
    text: str
    #: False also for a call that waits for a person.
    is_error: bool
    #: The whole result, for the program.
    result: CallResult


class AgentSession:
    """Acts with an agent's authority, so it is safe to hand it whatever a model wrote.

    It holds the conversation's kept variables, long results and grants. See `Host.session`.
    """

    def __init__(self, host: Host, options: SessionOptions) -> None:
        self._host, self._jobs, self._ask = host, host._jobs, options.get("ask")
        self._native = host._native.delegate({k: v for k, v in options.items() if k != "ask"})

    def close(self) -> None:
        """Ends the session, with its kept variables and its grants."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def tool_definitions(self, format: _definitions.Format = "anthropic") -> list[dict[str, Any]]:
        """The fixed tools and the neurons, as the `tools` of a request to a model."""
        _definitions.check_format(format)
        tools = self._jobs.run(self._native.tools({}, True)).unwrap()
        return [_definitions.define(tool, format) for tool in tools]

    async def atool_definitions(
        self, format: _definitions.Format = "anthropic"
    ) -> list[dict[str, Any]]:
        _definitions.check_format(format)
        tools = (await self._jobs.arun(self._native.tools({}, True))).unwrap()
        return [_definitions.define(tool, format) for tool in tools]

    def call_tool(
        self, call: object, arguments: object = None, *, trace: str | None = None
    ) -> ModelReply:
        """Makes a model's tool call: as its API returned it, or as a name and arguments."""
        name, job = self._call(call, arguments, trace)
        return self._reply(name, self._run(job))

    async def acall_tool(
        self, call: object, arguments: object = None, *, trace: str | None = None
    ) -> ModelReply:
        name, job = self._call(call, arguments, trace)
        result = await self._jobs.arun(job)
        while result.proposal and (answer := await asyncio.to_thread(self._answer, result)):
            result = await self._jobs.arun(answer)
        return self._reply(name, result)

    def _call(self, call: object, arguments: object, trace: str | None) -> tuple[str, _native.Job]:
        if not isinstance(call, str):
            call, arguments = _definitions.name_and_arguments(call)
        from_tool = _tools.running.get() is not None
        options = _tools.inherit({"trace": trace})
        return call, self._native.call_tool(call, arguments, options, from_tool)

    def _run(self, job: _native.Job) -> CallResult:
        """Runs a job, and goes on with it for as long as the person answers its proposals."""
        result = self._jobs.run(job)
        while answer := self._answer(result):
            result = self._jobs.run(answer)
        return result

    def _answer(self, result: CallResult) -> _native.Job | None:
        """Asks the person about the result's proposal. The job applies their answer."""
        if self._ask is None or result.proposal is None:
            return None
        id, sender = result.proposal["id"], result.proposal["sender"]
        review, text = self._jobs.run(self._host._native.review(id, sender, True)).unwrap()
        approves = self._ask(Proposal(review | {"text": text}))
        if approves is None:
            return None
        if not isinstance(approves, bool):
            raise TypeError(f"`ask` must return True, False or None, not {approves!r}")
        return self._host._native.settle(id, sender, review["version"], approves)

    def _reply(self, tool: str, result: CallResult) -> ModelReply:
        json, warnings, is_error = self._native.reply(tool, result._raw)
        return ModelReply("\n".join([json, *warnings]), is_error, result)
