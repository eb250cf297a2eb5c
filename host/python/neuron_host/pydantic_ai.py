"""The host's tools as a Pydantic AI toolset.

agent = Agent(model, toolsets=[NeuronToolset(host)])
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic_ai import RunContext
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from ._host import Host
from ._session import SessionOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["NeuronToolset"]

# The host converts and checks the arguments, and its errors say how to repair them.
_ANY_ARGUMENTS = SchemaValidator(core_schema.any_schema())


class NeuronToolset(AbstractToolset[Any]):  # type: ignore[misc]
    """The fixed tools and the neurons of one agent session, listed anew at each step.

    A failed call is an ordinary reply, so it spends none of the run's retries.
    """

    def __init__(
        self, host: Host, *, id: str = "neuron-host", **session: Unpack[SessionOptions]
    ) -> None:
        self.session, self._id = host.session(**session), id

    @property
    def id(self) -> str:
        return self._id

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            tool["name"]: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=tool["name"],
                    description=tool["description"],
                    parameters_json_schema=tool["input_schema"],
                    strict=False,
                ),
                max_retries=ctx.max_retries,
                args_validator=_ANY_ARGUMENTS,
            )
            for tool in await self.session.atool_definitions("anthropic")
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str:
        return (await self.session.acall_tool(name, tool_args)).text
