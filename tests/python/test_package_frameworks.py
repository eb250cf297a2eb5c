"""Each adapter inside its real framework. A script stands in for the model."""

import asyncio
import json
import os

import pytest
from package_support import open_host  # noqa: F401

# Before any framework is imported: nothing here may report to anyone.
os.environ |= {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}

FILES = ["fs-read:.", "fs-write:."]
LOAD = "import csv\nrows = list(csv.DictReader(open('sales.csv')))\nprint(len(rows), 'rows')"
DOUBLE = {
    "manifest": "{name: double, version: 1.0.0, purpose: Doubles., output_schema: {},"
    " input_schema: {required: [n], properties: {n: {type: integer}}}}",
    "source": "async def run(ctx, n):\n    return n * 2\n",
    "tests": "- {name: doubles, input: {n: 4}, expect: {value: 8}}",
}


@pytest.fixture(autouse=True)
def sales(world):
    (world.files / "sales.csv").write_text("item,count\ntea,2\nrice,5\n")


def tool_task(doubling):
    """Yields tool calls and is sent their replies. Two failures and two asks come in a row."""
    reply = yield "run_code", {"code": LOAD, "capabilities": '["fs-read:."]', "keep": True}
    assert reply["value"]["stdout"] == "2 rows\n"
    for code in ["rows[9]", "sum(row['count'] for row in rows)"]:
        reply = yield "run_code", {"code": code, "keep": True}
        assert reply["error"]["class"] == "neuron"
    for name in "ab":
        reply = yield "run_code", {"code": "1", "capabilities": [f"fs-read:~/{name}"]}
        assert (reply["outcome"], reply["proposal"]["sender"]) == ("approval_required", "ada")
    code = "sum(int(row['count']) for row in rows)"
    total = (yield "run_code", {"code": code, "keep": "true", "language": None})["value"]["result"]
    assert (yield "create_neuron", DOUBLE)["ok"]
    reply = yield doubling({"n": str(total)})
    yield None, str(reply if isinstance(reply, int) else reply["value"])


def test_pydantic_ai(host):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from neuron_host.pydantic_ai import NeuronToolset

    task = tool_task(lambda input: ("double", input))

    def model(messages, info):
        reply = json.loads(messages[-1].parts[0].content) if len(messages) > 1 else None
        name, given = task.send(reply)
        assert name is None or name in [tool.name for tool in info.function_tools]
        return ModelResponse([ToolCallPart(name, given) if name else TextPart(given)])

    Agent.instrument_all(False)
    agent = Agent(FunctionModel(model), toolsets=[NeuronToolset(host, sender="ada")])
    assert asyncio.run(agent.run("What is twice the number of items sold?")).output == "14"
    assert len(host.journal("double", sender="ada")) == 1


def test_openai_agents(host):
    import agents
    from openai.types import responses

    from neuron_host.openai_agents import NeuronToolset

    task = tool_task(lambda input: ("invoke_neuron", {"name": "double", "input": input}))

    class Scripted(agents.Model):
        async def get_response(self, system_instructions, input, *args, **options):
            name, given = task.send(json.loads(input[-1]["output"]) if len(input) > 1 else None)
            id = f"item-{len(input)}"
            if name:
                item = responses.ResponseFunctionToolCall(
                    type="function_call", call_id=id, name=name, arguments=json.dumps(given)
                )
            else:
                text = responses.ResponseOutputText(type="output_text", text=given, annotations=[])
                item = responses.ResponseOutputMessage(
                    type="message", id=id, role="assistant", status="completed", content=[text]
                )
            return agents.ModelResponse([item], agents.Usage(), None)

        def stream_response(self, *args, **options):
            raise NotImplementedError

    agents.set_tracing_disabled(True)
    tools = NeuronToolset(host, sender="ada").tools()
    agent = agents.Agent(name="analyst", model=Scripted(), tools=tools)
    run = asyncio.run(agents.Runner.run(agent, "What is twice the number of items sold?"))
    assert run.final_output == "14"
    assert len(host.journal("double", sender="ada")) == 1


def code_agent(executor, steps, tools=()):
    import smolagents

    class Scripted(smolagents.Model):
        def generate(self, messages, **options):
            return smolagents.ChatMessage("assistant", f"<code>\n{steps.pop(0)}\n</code>")

    return smolagents.CodeAgent([*tools], Scripted(), executor=executor, verbosity_level=-1)


@pytest.mark.filterwarnings("ignore:Function .price. has decorators")
def test_smolagents(host, world):
    import smolagents

    from neuron_host.smolagents import NeuronExecutor

    prices = {"tea": 3, "rice": 2}

    @smolagents.tool
    def price(item: str) -> int:
        """Looks up a price.

        Args:
            item: What is sold.
        """
        return prices[item]

    steps = [
        LOAD + "\ndef cost(row):\n    return price(row['item']) * int(row['count'])",
        "print('before')\nprice(item='salt')",
        f"open({str(world.home / 'private.txt')!r}).read()",
        "total = sum(map(cost, rows)) + fee\ntotal",
        "with open('total.txt', 'w') as file:\n    file.write(str(total))\n"
        "try:\n    final_answer({'total': total})\nexcept Exception:\n    pass\nprint('never')",
    ]
    (world.home / "private.txt").write_text("secret")
    executor = NeuronExecutor(host, capabilities=FILES, sender="ada")
    with code_agent(executor, steps, [price]) as agent:
        assert agent.run("What did we earn?", additional_args={"fee": 1}) == {"total": 17}
        loaded, failed, refused, summed, final = agent.memory.steps[1:]
        # No other session can use this agent's tools.
        code = "(await ctx.call('agent-price', args=['tea'], kwargs={})).error"
        other = host.call_tool("run_code", {"code": code, "capabilities": ["tool:agent-price"]})
        assert "belongs to another agent" in other.result.value["result"]
    assert "2 rows" in loaded.observations
    assert "before" in failed.observations and "KeyError: 'salt'" in str(failed.error)
    assert "capability" in str(refused.error)
    assert summed.action_output == 17 and "never" not in final.observations
    assert (world.files / "total.txt").read_text() == "17"


def test_smolagents_asks_and_survives_a_lost_interpreter(host, world):
    from neuron_host.smolagents import NeuronExecutor

    target, asked = world.home / "out.txt", []
    steps = [
        "while True:\n    pass",
        f"with open({str(target)!r}, 'w') as file:\n    file.write('done')\nfinal_answer(fee)",
    ]
    executor = NeuronExecutor(
        host,
        capabilities=f"fs-write:{target}",
        quotas={"cpu_time_s": 1},
        ask=lambda proposal: asked.append(proposal) or True,
    )
    with code_agent(executor, steps) as agent:
        assert agent.run("Write it.", additional_args={"fee": 1}) == 1
    assert asked and target.read_text() == "done"


def test_smolagents_goes_on_with_its_tools_after_an_approval(host, world):
    import smolagents

    from neuron_host.smolagents import NeuronExecutor

    sent, asked = [], []

    class Send(smolagents.Tool):
        name, description, output_type = "send", "Sends a message.", "string"
        inputs = {"text": {"type": "string", "description": "The message."}}  # noqa: RUF012

        def forward(self, text):
            sent.append(text)
            return "sent"

    note = world.home / "note.txt"
    note.write_text("hello")
    # An array has `tolist`, as numpy's values do.
    answer = "import array\nfinal_answer([send(text), array.array('i', [1])])"
    steps = [f"text = open({str(note)!r}).read()", answer]
    executor = NeuronExecutor(
        host,
        capabilities=f"fs-read:{note}",
        tool_options={"send": {"effect_class": "http-write", "reversibility": "irreversible"}},
        ask=lambda proposal: asked.append(proposal) or True,
    )
    with code_agent(executor, steps, [Send()]) as agent:
        assert agent.run("Send the note.") == ["sent", [1]]
    assert sent == ["hello"] and "agent-send" in str(asked[-1].effects)


def test_google_adk(host, world):
    from google.adk.agents import LlmAgent
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.runners import InMemoryRunner
    from google.genai import types

    from neuron_host.google_adk import NeuronCodeExecutor

    steps, seen = [], []

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            seen.append(llm_request.contents[-1].parts[-1].text)
            text = f"```python\n{steps.pop(0)}\n```" if steps else "Done."
            yield LlmResponse(content=types.ModelContent(text))

    executor = NeuronCodeExecutor(host, capabilities=FILES, sender="ada")
    agent = LlmAgent(name="analyst", model=Scripted(model="scripted"), code_executor=executor)
    runner = InMemoryRunner(agent, app_name="shop")

    async def converse(*code):
        """What the model is told of each block, in a new session."""
        steps[:], seen[:] = code, []
        session = await runner.session_service.create_session(app_name="shop", user_id="ada")
        message = types.UserContent("How many items were sold?")
        async for _ in runner.run_async(user_id="ada", session_id=session.id, new_message=message):
            pass
        return seen[1:]

    total = "total = sum(int(row['count']) for row in rows)\nprint(total)"
    save = "import pathlib\npathlib.Path('total.txt').write_text(str(total))"
    loaded, failed, summed, _ = asyncio.run(converse(LOAD, "rows[9]", total, save))
    assert "2 rows" in loaded and "IndexError" in failed and "7" in summed
    assert (world.files / "total.txt").read_text() == "7"
    (unknown,) = asyncio.run(converse("print(total)"))
    assert "NameError" in unknown
    assert len(host.journal("_script", sender="ada")) == 5
