"""Proposals whose reviews are hard to get right."""

import base64
import json

SECRET = {"password": "hunter2", "note": "for the report"}
# One red pixel.
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)
SORT = """
import os
for name in os.listdir("."):
    os.makedirs(name[-3:], exist_ok=True)
    os.rename(name, f"{name[-3:]}/{name}")
"""


def folder(world, files=()):
    """A folder outside the green zone that scripts may read, holding `files` by name."""
    place = world.home / "desk"
    place.mkdir(exist_ok=True)
    for name, content in dict(files).items():
        (place / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return place


def script_command(world, code, *flags):
    """The arguments that run `code` in that folder, where its writes need a yes."""
    place = folder(world)
    (world.home / "job.py").write_text(f"import os; os.chdir({str(place)!r})\n{code}")
    capabilities = ["--allow", f"fs-read:{place}", "--capability", f"fs-write:{place}"]
    return ["exec", "job.py", *capabilities, *flags]


def propose_script(world, code, *flags):
    return world.run(*script_command(world, code, *flags), status=4)["proposal"]["id"]


def install_reader(world):
    """`reader` gives back its input, and is asked about since it may read the home."""
    body = "async def run(ctx, **given):\n    return given\n"
    world.install("reader", body, capabilities=["fs-read:~/notes"])


def propose_input(world, given):
    return world.run("invoke", "reader", "--input", json.dumps(given), status=4)["proposal"]["id"]


def neuron(version, capabilities, result):
    """The files of the neuron `tool`."""
    manifest = {
        "name": "tool",
        "version": version,
        "purpose": "A tool.",
        "input_schema": {"type": "object"},
        "output_schema": {},
        "capabilities": capabilities,
    }
    return {
        "manifest.yaml": json.dumps(manifest, indent=1),
        "body.py": f"async def run(ctx):\n    return {result!r}\n",
        "birth.yaml": json.dumps([{"name": "runs", "input": {}, "expect": {"value": result}}]),
    }
