"""A smolagents executor that runs a `CodeAgent`'s code in the sandbox.

agent = CodeAgent(tools=[...], model=model, executor=NeuronExecutor(host))
"""

from __future__ import annotations

import functools
import json
import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from smolagents.local_python_executor import CodeOutput, InterpreterError, PythonExecutor

from ._errors import UsageError
from ._host import Host
from ._session import SessionOptions
from ._steps import Step, importing, listed, run_step
from ._tools import current_call

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["NeuronExecutor"]

_FINAL_ANSWER = "final_answer"

# Runs in the sandbox. The final answer ends a step by a clean exit, so its writes are committed.
_SET_UP = """
def _set_up():
    import asyncio, json, sys

    def plain(value):
        # The numbers and arrays of numpy and pandas, as JSON takes them.
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [plain(item) for item in value]
        return value.tolist() if hasattr(value, "tolist") else value

    def stand_in(name, registered):
        def call(*args, **kwargs):
            reply = asyncio.run(ctx.call(registered, args=plain(args), kwargs=plain(kwargs)))
            if not reply.ok:
                raise RuntimeError(f"the tool {name} failed: {reply.error}")
            if name == "final_answer":
                sys.exit(0)
            return reply.value

        return call

    given = json.load(sys.stdin)
    globals().update({name: stand_in(name, it) for name, it in given["tools"].items()})
    for name, value in given["variables"].items():
        if name in given["new"] or name not in globals():
            globals()[name] = value


_set_up()
del _set_up
"""

# A host's tools are shared by all who use it. These find their executor by the call's trace,
# which no model can choose.
_by_trace: WeakValueDictionary[str, NeuronExecutor] = WeakValueDictionary()


class NeuronExecutor(PythonExecutor):  # type: ignore[misc]
    """Runs each step as a script of one agent session, and keeps its variables for the next.

    The agent's tools run in this process, and exchange JSON values with the code. They are taken
    to be harmless, unless `tool_options` gives one the options of `Host.register_tool`.
    """

    def __init__(
        self,
        host: Host,
        *,
        capabilities: str | Iterable[str] = (),
        quotas: Mapping[str, float] | None = None,
        imports: str | Iterable[str] = (),
        tool_options: Mapping[str, Mapping[str, Any]] | None = None,
        **session: Unpack[SessionOptions],
    ) -> None:
        self.session = host.session(**session)
        #: smolagents looks here for what a failed step printed.
        self.state = {"_print_outputs": ""}
        self._host, self._capabilities, self._quotas = host, listed(capabilities), quotas
        self._imports, self._tool_options = listed(imports), tool_options or {}
        self._tools: dict[str, Callable[..., Any]] = {}
        self._mentioned: set[str] = set()
        self._variables: dict[str, Any] = {}
        self._unsent: set[str] = set()
        self._is_set_up = False
        self._answers: list[Any] = []
        #: Groups its steps in the journal.
        self.trace = uuid.uuid4().hex
        _by_trace[self.trace] = self

    def send_tools(self, tools: Mapping[str, Callable[..., Any]]) -> None:
        if unknown := self._tool_options.keys() - tools.keys():
            raise UsageError(f"`tool_options` names `{min(unknown)}`, which the agent lacks")
        if len({_registered_name(name) for name in tools}) < len(tools):
            raise UsageError("two tools differ only in case, or after 26 characters", "rename one")
        for name in tools:
            options = {"reversibility": "reversible", **self._tool_options.get(name, {})}
            self._host.register_tool(_registered_name(name), _dispatcher(name), **options)
        self._tools, self._is_set_up = dict(tools), False

    def send_variables(self, variables: Mapping[str, Any]) -> None:
        for name, value in variables.items():
            try:
                json.dumps(value)
            except (TypeError, ValueError) as error:
                message = f"the variable `{name}` cannot be written as JSON: {error}"
                raise UsageError(message, "pass plain data, or the path of a file") from None
        self._variables |= variables
        self._unsent |= variables.keys()
        self._is_set_up = False

    def __call__(self, code_action: str) -> CodeOutput:
        self.state["_print_outputs"], self._answers = "", []
        if not self._is_set_up:
            self._set_up()
        # A function from an earlier step may use a tool too.
        self._mentioned |= set(re.findall(r"\w+", code_action))
        tools = [f"tool:{_registered_name(it)}" for it in self._tools if it in self._mentioned]
        step = self._run(code_action, capabilities=[*self._capabilities, *tools])
        self.state["_print_outputs"] = step.output
        if step.problem is not None:
            # The interpreter may be lost, and the stand-ins for the tools with it.
            self._is_set_up = False
            raise InterpreterError(step.problem)
        output = self._answers[0] if self._answers else step.value
        return CodeOutput(output=output, logs=step.output, is_final_answer=bool(self._answers))

    def cleanup(self) -> None:
        """Ends the session. `CodeAgent` calls this when its `with` block ends."""
        self.session.close()

    def _set_up(self) -> None:
        tools = {name: _registered_name(name) for name in self._tools}
        given = {"tools": tools, "variables": self._variables, "new": sorted(self._unsent)}
        code = importing(self._imports) + _SET_UP
        step = self._run(code, stdin=json.dumps(given))
        if step.problem is not None:
            raise InterpreterError(step.problem)
        self._unsent, self._is_set_up = set(), True

    def _run(self, code: str, **options: Any) -> Step:
        options |= {"keep": True, "quotas": self._quotas, "trace": self.trace}
        return run_step(self.session, code, **options)

    def _use(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        value = self._tools[name](*args, **kwargs)
        if name != _FINAL_ANSWER:
            return value
        self._answers.append(value)
        return None


def _registered_name(tool: str) -> str:
    """What policy rules and the journal call a tool."""
    return "agent-" + re.sub(r"[^a-z0-9_]", "_", tool.lower())[:26]


# A host keeps each function that it is given, so every run registers the same ones.
@functools.cache
def _dispatcher(name: str) -> Callable[..., Any]:
    def dispatch(args: list[Any], kwargs: dict[str, Any]) -> Any:
        call = current_call()
        executor = _by_trace.get(call.trace) if call else None
        if executor is None or name not in executor._tools:
            raise UsageError(f"the tool `{name}` belongs to another agent")
        return executor._use(name, args, kwargs)

    return dispatch
