"""`Host`: the neurons of one workspace."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _definitions, _native, _scripts, _shipped, _tools
from ._jobs import Jobs
from ._loader import NeuronHandle, NeuronLoader, NeuronState, handle
from ._native import DEFAULT_SENDER
from ._options import Autonomy, Caller, CallOptions, Notes, Reversibility
from ._policy import Policy
from ._records import InstallReport, Proposal, Record
from ._result import CallResult, Outcome
from ._scripts import Code, ExecOptions
from ._session import AgentSession, ModelReply, SessionOptions
from ._sources import BodyLanguage, Manifest, Tests, Text, neuron_files

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

StrPath = str | os.PathLike[str]
Function = TypeVar("Function", bound=Callable[..., object])
Scope = Literal[
    "once",
    "batch",
    "always",
    "session_read_neuron",
    "session_change_neuron",
    "session_read_all",
    "session_change_all",
    "lasting_read_neuron",
    "lasting_change_neuron",
    "lasting_read_all",
    "lasting_change_all",
]


class Host:
    """Installs and calls neurons, with the operator's authority. Any thread may use it.

    A method that returns a `CallResult` reports failure in it; the others raise a
    `NeuronHostError`. Those that can run a guest have an async twin, whose name starts with `a`.
    """

    def __init__(self, workspace: StrPath | None = None, *, store: str | None = None) -> None:
        """Opens `workspace`, else `NEURON_WORKSPACE`, else the default, creating it if need be.

        With a `postgres://` address in `store` or `NEURON_STORE`, it is one node of several.
        """
        workspace = None if workspace is None else os.path.expanduser(workspace)
        self._native = _native.Host(workspace, store, _shipped.compiler(), _shipped.INTERPRETER_DIR)
        background = self._native.background()
        self._jobs, self._close_background = (
            Jobs(background),
            weakref.finalize(self, background.close),
        )
        self.workspace: Path = self._native.workspace()
        self.loader = NeuronLoader(self._native, self._jobs)
        self.policy = Policy(self._native, self._jobs)
        self._sessions: weakref.WeakSet[AgentSession] = weakref.WeakSet()
        self._default_sessions: dict[tuple[object, object], AgentSession] = {}

    def close(self) -> None:
        """Lets go of the workspace's files. Calls in flight finish."""
        for session in list(self._sessions):
            session.close()
        self._native.close()
        self._close_background()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Host({str(self.workspace)!r})"

    # Calling

    def invoke(self, name: str, input: object = None, **options: Unpack[CallOptions]) -> CallResult:
        """Calls a neuron. Ctrl-C stops it."""
        return self._jobs.run(self._call(name, input, options))

    async def ainvoke(
        self, name: str, input: object = None, **options: Unpack[CallOptions]
    ) -> CallResult:
        """Calls a neuron. Cancelling the task stops it."""
        return await self._jobs.arun(self._call(name, input, options))

    def exec(self, code: Code, **options: Unpack[ExecOptions]) -> CallResult:
        """Runs a script once: source text, or a file given as a `pathlib.Path`."""
        return self._jobs.run(self._script(code, options))

    async def aexec(self, code: Code, **options: Unpack[ExecOptions]) -> CallResult:
        """Runs a script once. Cancelling the task stops it."""
        return await self._jobs.arun(self._script(code, options))

    # For a model

    def session(self, **options: Unpack[SessionOptions]) -> AgentSession:
        """A new conversation of a model with this host, which has only an agent's authority."""
        session = AgentSession(self, options)
        self._sessions.add(session)
        return session

    def tool_definitions(
        self,
        format: _definitions.Format = "anthropic",
        *,
        fixed: bool = True,
        **caller: Unpack[Caller],
    ) -> list[dict[str, Any]]:
        """The fixed tools and this sender's neurons, as the `tools` of a request to a model."""
        _definitions.check_format(format)
        tools = self._value(self._native.tools(_tools.inherit(caller), fixed))
        return [_definitions.define(tool, format) for tool in tools]

    def call_tool(
        self,
        call: object,
        arguments: object = None,
        *,
        sender: str | None = None,
        autonomy: Autonomy | None = None,
        trace: str | None = None,
    ) -> ModelReply:
        """Makes a model's tool call as an agent, in the one session of this sender and level."""
        return self._session_of(sender, autonomy).call_tool(call, arguments, trace=trace)

    async def acall_tool(
        self,
        call: object,
        arguments: object = None,
        *,
        sender: str | None = None,
        autonomy: Autonomy | None = None,
        trace: str | None = None,
    ) -> ModelReply:
        return await self._session_of(sender, autonomy).acall_tool(call, arguments, trace=trace)

    # Tools

    def register_tool(
        self,
        name: str,
        function: Callable[..., object],
        *,
        effect_class: str | None = None,
        reversibility: Reversibility = "irreversible",
        cost_eur: float = 0.0,
    ) -> None:
        """Offers a sync or async function to `ctx.call`, which gives it keyword arguments."""
        if not callable(function):
            raise TypeError(f"the tool `{name}` must be callable")
        key = self._jobs.add_function(function)
        self._native.register_tool(name, key, effect_class, reversibility, cost_eur)

    def tool(
        self,
        name: str | None = None,
        *,
        effect_class: str | None = None,
        reversibility: Reversibility = "irreversible",
        cost_eur: float = 0.0,
    ) -> Callable[[Function], Function]:
        """`register_tool` as a decorator. The name is the function's, unless one is given."""
        if callable(name):
            raise TypeError("write `@host.tool()`, with parentheses")

        def register(function: Function) -> Function:
            self.register_tool(
                name or function.__name__,
                function,
                effect_class=effect_class,
                reversibility=reversibility,
                cost_eur=cost_eur,
            )
            return function

        return register

    # Installing

    def install(self, dir: StrPath) -> InstallReport:
        """Tests, signs and installs the neuron in a directory."""
        return InstallReport(self._value(self._native.install(os.path.expanduser(dir))))

    async def ainstall(self, dir: StrPath) -> InstallReport:
        job = self._native.install(os.path.expanduser(dir))
        return InstallReport((await self._jobs.arun(job)).unwrap())

    def prepare(
        self, path: StrPath | None = None, *, upgrade: bool = False, data_stack: bool = True
    ) -> Record | None:
        """Fetches and compiles the interpreters ahead of need.

        With the `path` of a script or a neuron, it prepares what that needs, and returns its lock.
        """
        path = None if path is None else os.path.expanduser(path)
        lock = self._value(self._native.prepare(path, upgrade, data_stack))
        return None if lock is None else Record(lock)

    def install_source(
        self,
        manifest: Manifest,
        body: Text,
        *,
        language: BodyLanguage = "python",
        birth: Tests | None = None,
        test_birth: Text | None = None,
        fixtures: Mapping[str, Text] | None = None,
        modules: Mapping[str, Text] | None = None,
    ) -> InstallReport:
        """As `install`, from the contents of the files. For what a model wrote, use `create`."""
        files = neuron_files(manifest, body, language, birth, test_birth, fixtures, modules)
        return InstallReport(self._value(self._native.install_files(files)))

    async def ainstall_source(
        self,
        manifest: Manifest,
        body: Text,
        *,
        language: BodyLanguage = "python",
        birth: Tests | None = None,
        test_birth: Text | None = None,
        fixtures: Mapping[str, Text] | None = None,
        modules: Mapping[str, Text] | None = None,
    ) -> InstallReport:
        job = self._native.install_files(
            neuron_files(manifest, body, language, birth, test_birth, fixtures, modules)
        )
        return InstallReport((await self._jobs.arun(job)).unwrap())

    def create(
        self,
        manifest: Manifest,
        body: Text,
        *,
        language: BodyLanguage = "python",
        birth: Tests | None = None,
        test_birth: Text | None = None,
        fixtures: Mapping[str, Text] | None = None,
        modules: Mapping[str, Text] | None = None,
        first_call: object = None,
        **caller: Unpack[Caller],
    ) -> CallResult:
        """Installs for an agent: the policy decides, and may ask. The value is the report.

        An approval also covers the neuron's first call, whose input is `first_call`.
        """
        files = neuron_files(manifest, body, language, birth, test_birth, fixtures, modules)
        return self._jobs.run(self._native.create(files, first_call, _tools.inherit(caller)))

    async def acreate(
        self,
        manifest: Manifest,
        body: Text,
        *,
        language: BodyLanguage = "python",
        birth: Tests | None = None,
        test_birth: Text | None = None,
        fixtures: Mapping[str, Text] | None = None,
        modules: Mapping[str, Text] | None = None,
        first_call: object = None,
        **caller: Unpack[Caller],
    ) -> CallResult:
        files = neuron_files(manifest, body, language, birth, test_birth, fixtures, modules)
        return await self._jobs.arun(self._native.create(files, first_call, _tools.inherit(caller)))

    # Installed neurons

    def load_all(self) -> list[NeuronHandle]:
        """Every neuron, by name, in whatever state."""
        return [handle(found) for found in self._value(self._native.load_all())]

    def reload(self, name: str) -> NeuronHandle:
        """Reads and verifies a neuron's files again."""
        return handle(self._value(self._native.reload(name)))

    def verify(self, name: str) -> bool:
        """Whether its signature holds. If not, it is now quarantined."""
        return bool(self._value(self._native.verify(name)))

    def set_state(self, name: str, state: NeuronState | str, reason: str) -> None:
        self._value(self._native.set_state(name, state, reason))

    def rollback(self, name: str) -> Record:
        """Returns to the version before this one."""
        return Record(self._value(self._native.rollback(name)))

    def remove(self, name: str) -> Record:
        """Uninstalls a neuron. Its directory is kept aside, at `kept_at`."""
        return Record(self._value(self._native.remove(name)))

    # Approvals

    def pending(self, sender: str | None = None) -> list[Proposal]:
        """The proposals that wait for `sender`, or for anyone, oldest first."""
        return [Proposal(proposal) for proposal in self._value(self._native.pending(sender))]

    def review(self, id: str, *, sender: str | None = None, whole: bool = False) -> Proposal:
        """A proposal with its `text`, `input` and `preview`, for the person's eyes only.

        A `whole` review masks nothing and folds nothing away.
        """
        review, text = self._value(self._native.review(id, sender, whole))
        return Proposal(review | {"text": text})

    def approve(
        self,
        id: str,
        *,
        sender: str = DEFAULT_SENDER,
        scope: Scope = "once",
        version: str | None = None,
        unseen: bool = False,
    ) -> CallResult:
        """Approves for its requester, and continues the call. That may yield a second proposal.

        `version` is that of the review that the person saw. If that hides anything, the yes needs
        `unseen`.
        """
        return self._jobs.run(self._native.approve(id, sender, scope, version, unseen))

    async def aapprove(
        self,
        id: str,
        *,
        sender: str = DEFAULT_SENDER,
        scope: Scope = "once",
        version: str | None = None,
        unseen: bool = False,
    ) -> CallResult:
        return await self._jobs.arun(self._native.approve(id, sender, scope, version, unseen))

    def reject(self, id: str, *, sender: str = DEFAULT_SENDER, never: bool = False) -> None:
        """Refuses a proposal and, with `never`, its effects from now on."""
        self._value(self._native.reject(id, sender, never))

    def progress(self, id: str, *, sender: str = DEFAULT_SENDER) -> Record:
        """What became of a proposal, wherever it was decided: `proposal`, and any `outcome`."""
        progress = self._value(self._native.progress(id, sender))
        return Record(progress, proposal=Proposal(progress["proposal"]))

    def forget_reads(self, *, sender: str = DEFAULT_SENDER, stored: bool = False) -> bool:
        """Says that a sender's conversation is over, so it no longer knows what it has read.

        With `stored`, its kv and failures no longer count as private either. The result says
        whether anything was marked.
        """
        return bool(self._value(self._native.forget_reads(sender, stored)))

    # Past calls

    def journal(
        self,
        name: str,
        *,
        sender: str | None = None,
        trace: str | None = None,
        outcome: Outcome | None = None,
        before: str | None = None,
        limit: int | None = 100,
    ) -> list[Record]:
        """A neuron's calls, newest first. `before` takes the last `invocation_id` of a page."""
        job = self._native.journal(name, sender, trace, outcome, before, limit)
        return [Record(row) for row in self._value(job)]

    def annotate(
        self, invocation_id: str, *, sender: str = DEFAULT_SENDER, **notes: Unpack[Notes]
    ) -> None:
        """Attaches a goal, gaps or a cost to one of this sender's calls."""
        self._value(self._native.annotate(invocation_id, sender, notes))

    def undo(self, invocation_id: str, *, sender: str = DEFAULT_SENDER) -> list[Path]:
        """Restores what one of this sender's calls changed, and returns the paths."""
        return [Path(path) for path in self._value(self._native.undo(invocation_id, sender))]

    def replay(self, invocation_id: str, *, sender: str = DEFAULT_SENDER) -> Record:
        """Runs a call that was made with `record=True` again, touching nothing."""
        return Record(self._value(self._native.replay(invocation_id, sender)))

    def _session_of(self, sender: str | None, autonomy: Autonomy | None) -> AgentSession:
        who: Any = _tools.inherit({"sender": sender, "autonomy": autonomy})
        key = (who["sender"] or DEFAULT_SENDER, who["autonomy"])
        if key not in self._default_sessions:
            session = self.session(sender=who["sender"], autonomy=who["autonomy"])
            self._default_sessions.setdefault(key, session)
        return self._default_sessions[key]

    def _call(self, name: str, input: object, options: Mapping[str, object]) -> _native.Job:
        from_tool = _tools.running.get() is not None
        if from_tool:
            options = _tools.inherit(options)
        return self._native.invoke(name, {} if input is None else input, options, from_tool)

    def _script(self, code: Code, given: Mapping[str, object]) -> _native.Job:
        path, fields, options = _scripts.split(code, given)
        from_tool = _tools.running.get() is not None
        inherited = _tools.inherit(options) if from_tool else options
        return self._native.exec(path, fields, inherited, from_tool)

    def _value(self, job: _native.Job) -> Any:
        return self._jobs.run(job).unwrap()
