"""An exception for each kind of failure."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._result import CallResult


class NeuronHostError(Exception):
    """Any failure that the host reports."""

    #: The class of the result shape, such as `input_schema`.
    error_class = "host"
    #: The result that `unwrap` was called on.
    result: CallResult | None = None

    def __init__(self, message: str = "", hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint or ""

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


class NeuronError(NeuronHostError):
    """The neuron itself failed or crashed."""

    error_class = "neuron"


class InputSchemaError(NeuronHostError, ValueError):
    """The input is not JSON, or does not fit `input_schema`."""

    error_class = "input_schema"


class OutputSchemaError(NeuronHostError):
    """The neuron's result does not fit `output_schema`."""

    error_class = "output_schema"


class ManifestError(NeuronHostError, ValueError):
    """A neuron's files are not valid."""

    error_class = "manifest"


class BirthTestError(NeuronHostError):
    """A birth test failed, or there is none."""

    error_class = "birth_test"


class NeuronNotFoundError(NeuronHostError, LookupError):
    """No neuron, proposal or invocation has that name."""

    error_class = "not_found"


class UsageError(NeuronHostError, ValueError):
    """The request makes no sense."""

    error_class = "usage"


class ConflictError(NeuronHostError):
    """Something changed meanwhile, so nothing was written."""

    error_class = "conflict"


class OverloadedError(NeuronHostError):
    """The host has no room for another call."""

    error_class = "overloaded"


class UnavailableError(NeuronHostError):
    """The PostgreSQL store, or another node, cannot be reached just now."""

    error_class = "unavailable"


class QuotaExceededError(NeuronHostError):
    """A quota or a rate is spent. `error_class` says which."""

    error_class = "rate"


class DeniedError(NeuronHostError):
    """The manifest, the policy or a person said no."""

    error_class = "policy"


class SignatureError(DeniedError):
    """The neuron's files are not those that were signed."""

    error_class = "signature"


class UndeclaredSynapseError(DeniedError):
    """The neuron called something that its `may_call` does not list."""

    error_class = "undeclared_synapse"


class ApprovalRequiredError(NeuronHostError):
    """A person must first approve `result.proposal`."""

    error_class = "approval"


_EXCEPTIONS: dict[str, type[NeuronHostError]] = {
    **dict.fromkeys(["neuron", "trap", "stack"], NeuronError),
    **dict.fromkeys(["wall_time", "cpu_time", "fuel", "memory"], QuotaExceededError),
    **dict.fromkeys(["output", "write", "rate", "depth", "handles"], QuotaExceededError),
    **dict.fromkeys(["state", "capability", "forbidden"], DeniedError),
    **dict.fromkeys(["policy", "budget", "approval"], DeniedError),
    "input_schema": InputSchemaError,
    "output_schema": OutputSchemaError,
    "manifest": ManifestError,
    "birth_test": BirthTestError,
    "not_found": NeuronNotFoundError,
    "usage": UsageError,
    "conflict": ConflictError,
    "overloaded": OverloadedError,
    "unavailable": UnavailableError,
    "signature": SignatureError,
    "undeclared_synapse": UndeclaredSynapseError,
}


def exception_for(error_class: str, message: str, hint: str | None) -> NeuronHostError:
    exception = _EXCEPTIONS.get(error_class, NeuronHostError)(message, hint)
    exception.error_class = error_class
    return exception
