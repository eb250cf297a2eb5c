"""A Google ADK code executor that runs a model's code blocks in the sandbox.

agent = LlmAgent(name="analyst", model=model, code_executor=NeuronCodeExecutor(host))
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from google.adk.code_executors import BaseCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionInput, CodeExecutionResult

from ._errors import UsageError
from ._host import Host
from ._options import Autonomy
from ._session import AgentSession, Ask, SessionOptions
from ._steps import importing, listed, run_step

if TYPE_CHECKING:
    from google.adk.agents.invocation_context import InvocationContext

__all__ = ["NeuronCodeExecutor"]

_MAX_SESSIONS = 256
_lock = threading.Lock()


class NeuronCodeExecutor(BaseCodeExecutor):  # type: ignore[misc]
    """Gives each ADK session an agent session of its own, which keeps its variables.

    Further keyword arguments, such as `stateful=False`, are those of `BaseCodeExecutor`.
    """

    stateful: bool = True

    _host: Host
    _session_options: SessionOptions
    _script_options: dict[str, Any]
    _imports: list[str]
    #: The one that was used last comes last.
    _sessions: dict[tuple[str, str, str], AgentSession]

    def __init__(
        self,
        host: Host,
        *,
        capabilities: str | Iterable[str] = (),
        quotas: Mapping[str, float] | None = None,
        imports: str | Iterable[str] = (),
        sender: str | None = None,
        autonomy: Autonomy | None = None,
        ask: Ask | None = None,
        **fields: Any,
    ) -> None:
        super().__init__(**fields)
        if self.optimize_data_file:
            raise UsageError(
                "`optimize_data_file` is not supported", "put the file in the workspace's files/"
            )
        timeout = {"wall_time_s": self.timeout_seconds} if self.timeout_seconds else {}
        quotas = {**timeout, **(quotas or {})}
        self._host, self._imports, self._sessions = host, listed(imports), {}
        self._session_options = {"sender": sender, "autonomy": autonomy, "ask": ask}
        self._script_options = {"capabilities": listed(capabilities), "quotas": quotas}

    def execute_code(
        self, invocation_context: InvocationContext, code_execution_input: CodeExecutionInput
    ) -> CodeExecutionResult:
        theirs = invocation_context.session
        session, is_new = self._session((theirs.app_name, theirs.user_id, theirs.id))
        step = None
        if is_new and self.stateful and self._imports:
            quotas = self._script_options["quotas"]
            step = run_step(session, importing(self._imports), keep=True, quotas=quotas)
        if step is None or step.problem is None:
            code = code_execution_input.code
            step = run_step(session, code, keep=self.stateful, **self._script_options)
        if step.problem is not None:
            # ADK takes any `stderr` for a failure, and then shows the model nothing else.
            return CodeExecutionResult(stdout=step.output, stderr=step.output + step.problem)
        return CodeExecutionResult(stdout=step.output)

    def _session(self, key: tuple[str, str, str]) -> tuple[AgentSession, bool]:
        with _lock:
            known = self._sessions.pop(key, None)
            session = self._sessions[key] = known or self._host.session(**self._session_options)
            if len(self._sessions) > _MAX_SESSIONS:
                self._sessions.pop(next(iter(self._sessions))).close()
        return session, known is None
