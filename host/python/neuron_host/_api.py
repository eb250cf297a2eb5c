"""All that the package exports."""

from . import _native
from ._errors import (
    ApprovalRequiredError,
    BirthTestError,
    ConflictError,
    DeniedError,
    InputSchemaError,
    ManifestError,
    NeuronError,
    NeuronHostError,
    NeuronNotFoundError,
    OutputSchemaError,
    OverloadedError,
    QuotaExceededError,
    SignatureError,
    UnavailableError,
    UndeclaredSynapseError,
    UsageError,
)
from ._host import Host
from ._loader import NeuronContext, NeuronHandle, NeuronLoader, NeuronManifest, NeuronState
from ._options import CallOptions
from ._policy import ApprovalRequestDraft, BudgetStatus, Policy, PolicyDecision
from ._records import ErrorInfo, InstallReport, Log, Proposal, Record, Usage
from ._result import CallResult
from ._scripts import ExecOptions
from ._session import AgentSession, ModelReply, SessionOptions
from ._tools import ToolCall, ToolReply, current_call

__version__ = _native.VERSION
__all__ = [
    "AgentSession",
    "ApprovalRequestDraft",
    "ApprovalRequiredError",
    "BirthTestError",
    "BudgetStatus",
    "CallOptions",
    "CallResult",
    "ConflictError",
    "DeniedError",
    "ErrorInfo",
    "ExecOptions",
    "Host",
    "InputSchemaError",
    "InstallReport",
    "Log",
    "ManifestError",
    "ModelReply",
    "NeuronContext",
    "NeuronError",
    "NeuronHandle",
    "NeuronHostError",
    "NeuronLoader",
    "NeuronManifest",
    "NeuronNotFoundError",
    "NeuronState",
    "OutputSchemaError",
    "OverloadedError",
    "Policy",
    "PolicyDecision",
    "Proposal",
    "QuotaExceededError",
    "Record",
    "SessionOptions",
    "SignatureError",
    "ToolCall",
    "ToolReply",
    "UnavailableError",
    "UndeclaredSynapseError",
    "Usage",
    "UsageError",
    "current_call",
]
