"""The host's tools for the OpenAI Agents SDK.

agent = Agent(name="analyst", tools=NeuronToolset(host).tools())
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agents import FunctionTool, Tool

from ._host import Host
from ._session import SessionOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["NeuronToolset"]


class NeuronToolset:
    """The fixed tools and the neurons of one agent session. A failed call is an ordinary reply."""

    def __init__(self, host: Host, **session: Unpack[SessionOptions]) -> None:
        self.session = host.session(**session)

    def tools(self) -> list[Tool]:
        """The tools as they are now. `invoke_neuron` reaches a neuron that is created later."""
        return [self._tool(tool) for tool in self.session.tool_definitions("anthropic")]

    def _tool(self, definition: dict[str, Any]) -> FunctionTool:
        async def invoke(context: object, arguments: str) -> str:
            return (await self.session.acall_tool(definition["name"], arguments)).text

        return FunctionTool(
            name=definition["name"],
            description=definition["description"],
            params_json_schema=definition["input_schema"],
            on_invoke_tool=invoke,
            # Strict mode would make every optional field required.
            strict_json_schema=False,
        )
