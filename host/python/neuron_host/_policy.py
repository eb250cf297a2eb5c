"""The policy: what it says to a call, which model to use, and what is left to spend."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

from . import _native
from ._definitions import name_and_arguments
from ._errors import UsageError
from ._jobs import Jobs
from ._options import Autonomy, Reversibility, field_of, trace_id
from ._records import Record, moment

Tier = Literal["local-fast", "frontier"]
Verdict = Literal["allow", "deny", "approve_required"]
Purpose = Literal[
    "classify",
    "gate",
    "compress",
    "reason",
    "respond",
    "summarize-rich",
    "critic",
    "neuron-synthesis",
]

_VERDICTS: dict[str, Verdict] = {"allow": "allow", "ask": "approve_required", "deny": "deny"}


@dataclass
class ApprovalRequestDraft:
    """What a person needs in order to decide."""

    effect_class: str
    tool_name: str
    args_preview: dict[str, Any]
    summary: str
    reversibility: Reversibility
    risk: Literal["low", "medium", "high"]
    violation_hint: Record | None = None


@dataclass
class PolicyDecision:
    """A verdict with its grounds."""

    verdict: Verdict
    reason: str
    #: Empty for pure computation.
    effect_class: str
    via: str = "direct"
    tier_suggestion: Tier = "frontier"
    approval_draft: ApprovalRequestDraft | None = None
    trust_snapshot: Record | None = None
    #: The id of the deciding rule, law, limit or grant.
    rule: str | None = None
    hint: str | None = None


@dataclass
class BudgetStatus:
    """Spending against the caps in force."""

    spent_today_eur: float
    soft_cap_eur: float
    hard_cap_eur: float
    soft_hit: bool
    hard_hit: bool
    rolling_hour_eur: float
    per_hour_cap_eur: float
    override_active: bool
    override_expires_at: datetime | None
    hourly_hit: bool = False


class Policy:
    """`host.policy`."""

    def __init__(self, native: _native.Host, jobs: Jobs) -> None:
        self._native, self._jobs = native, jobs

    async def evaluate(
        self,
        tool_call: object,
        trace: object = None,
        sender: str = _native.DEFAULT_SENDER,
        autonomy: Autonomy | None = None,
    ) -> PolicyDecision:
        """Judges `{"name": ..., "args": ...}`, or a tool call of a model API. Nothing runs.

        A name that is not a neuron's is judged by the rules for the runtime's other tools.
        """
        name, args = _name_and_args(tool_call)
        provenance, trace = field_of(tool_call, "provenance"), trace_id(trace)
        options = {"sender": sender, "trace": trace, "autonomy": autonomy, "provenance": provenance}
        explained = await self._jobs.arun(self._native.explain(name, args, options))
        error = explained.error
        if error and error.error_class == "not_found":
            request = {"tool": name, "args": args, "provenance": provenance, "session_ref": trace}
            decided = await self._value(self._native.decide_tool(request, sender))
            return _about_tool(name, decided, await self.pick_llm_tier("reason"))
        if error and explained.outcome == "denied":
            return PolicyDecision("deny", error.message, "", hint=error.hint or None)
        return _about_neuron(explained.unwrap()["decision"])

    async def pick_llm_tier(self, purpose: Purpose, trace: object = None) -> Tier:
        """The class of model for a purpose, given what is spent."""
        tier: Tier = await self._value(self._native.tier(purpose))
        return tier

    async def check_budget(self) -> BudgetStatus:
        return _budget(await self._value(self._native.budget()))

    async def report_cost(self, cost_eur: float) -> BudgetStatus:
        """Counts money that the runtime has spent, such as on a model."""
        return _budget(await self._value(self._native.report_cost(cost_eur)))

    async def _value(self, job: _native.Job) -> Any:
        return (await self._jobs.arun(job)).unwrap()


def _name_and_args(tool_call: object) -> tuple[str, object]:
    name, args = name_and_arguments(tool_call)
    if isinstance(args, str):
        try:
            args = json.loads(args or "{}")
        except ValueError as error:
            raise UsageError(f"the arguments of `{name}` are not JSON: {error}") from None
    return name, {} if args is None else args


def _about_neuron(decision: Mapping[str, Any]) -> PolicyDecision:
    known = {field.name: decision[field.name] for field in fields(PolicyDecision)}
    draft, trust = known["approval_draft"], known["trust_snapshot"]
    known["effect_class"] = known["effect_class"] or ""
    known["approval_draft"] = draft and ApprovalRequestDraft(**draft)
    known["trust_snapshot"] = trust and Record(trust)
    return PolicyDecision(**known)


def _about_tool(name: str, decided: Mapping[str, Any], tier: Tier) -> PolicyDecision:
    verdict = _VERDICTS[decided["effect"]] if decided["enforced"] else "allow"
    reason, via, rule = decided["reason"], decided["via"], decided["matched_rule"]
    return PolicyDecision(verdict, reason, f"tool:{name}", via, tier, rule=rule)


def _budget(status: Mapping[str, Any]) -> BudgetStatus:
    known = {field.name: status[field.name] for field in fields(BudgetStatus)}
    known["override_expires_at"] = moment(status["override_expires_at"])
    return BudgetStatus(**known)
