"""Runs the code blocks of a framework's agent one after another, as a notebook runs its cells."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _scripts, _tools
from ._session import AgentSession

#: About 12,000 tokens.
MAX_OUTPUT_CHARS = 40_000


@dataclass(frozen=True)
class Step:
    """How one block ended, in the words that the model is to read."""

    #: What it printed.
    output: str
    #: The value of its last expression.
    value: Any
    #: Why it failed or must wait; otherwise None.
    problem: str | None


def run_step(session: AgentSession, code: str, **options: Any) -> Step:
    """Runs `code` as a script of this session. `options` are those of `Host.exec`."""
    _, fields, rest = _scripts.split(code, options)
    from_tool = _tools.running.get() is not None
    result = session._run(session._native.exec(None, fields, _tools.inherit(rest), from_tool))
    warnings = "".join(f"warning: {warning}\n" for warning in result.warnings)
    if result.ok:
        value = result.value
        return Step(_cut(warnings + value["stdout"] + value["stderr"]), value["result"], None)
    printed = {log["level"]: log["message"] for log in result.logs}
    problem = printed.get("stderr", "") + _problem(result)
    return Step(_cut(warnings + printed.get("stdout", "")), None, _cut(problem))


def importing(modules: Iterable[str]) -> str:
    """Code that loads these modules, and so has the host choose an interpreter that has them."""
    return "".join(f"import {module}\n" for module in modules)


def listed(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _problem(result: Mapping[str, Any]) -> str:
    if proposal := result.get("proposal"):
        return (
            f"A person must approve this first: {proposal['summary']} (proposal {proposal['id']})."
            " Tell the user, and do not repeat the code."
        )
    error = result["error"]
    return f"{error['class']}: {error['message']}\n{error.get('hint') or ''}".rstrip()


def _cut(text: str) -> str:
    half, extra = MAX_OUTPUT_CHARS // 2, len(text) - MAX_OUTPUT_CHARS
    if extra <= 0:
        return text
    return f"{text[:half]}\n[{extra} characters left out: print less at a time]\n{text[-half:]}"
