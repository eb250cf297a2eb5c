"""Figures, images and tables as results, through each interface."""

import base64
import json
import re
import struct
import subprocess
import urllib.request
from pathlib import Path

import pytest
from conftest import ROOT
from mcp_support import Connector
from package_support import open_host  # noqa: F401

PLOT = "import matplotlib.pyplot as plt\nplt.figure(figsize=(3, 2))\nplt.plot([1, 3, 2])\n"
MOCKED_SAVE = """
from unittest.mock import patch
with patch("PIL.Image.Image.save") as save:
    plt.show()
save.assert_not_called()
"""


def size_of(png):
    assert png.startswith(b"\x89PNG")
    return struct.unpack(">II", png[16:24])


def sizes(value):
    return [size_of(base64.b64decode(image["data"])) for image in value.get("images", [])]


def execute(world, code, **quotas):
    (world.home / "job.py").write_text(code)
    return world.run("exec", "job.py", *(f"--quota={name}={n}" for name, n in quotas.items()))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (PLOT, [(300, 200)]),
        (PLOT + "plt.show()\nplt.show()\nassert plt.get_fignums() == [1]", [(300, 200)]),
        (PLOT + "plt.show()\nplt.clf()\nplt.bar([1], [2])\nplt.show()", [(300, 200)] * 2),
        (PLOT + "import io\nplt.savefig(io.BytesIO(), format='svg')", []),
        (PLOT + "plt.close()", []),
        (PLOT + MOCKED_SAVE, [(300, 200)]),
        ("import pandas as pd\npd.Series([1, 2]).plot(figsize=(2, 2))", [(200, 200)]),
        ("from PIL import Image\nImage.new('L', (3200, 20)).show()", [(1600, 10)]),
        ("from PIL import Image\nImage.new('CMYK', (4, 5))", [(4, 5)]),
    ],
)
def test_what_a_script_shows_comes_back(world, code, expected):
    assert sizes(execute(world, code)["value"]) == expected


def test_too_many_or_faulty_images_do_not_fail_a_script(world):
    many = "from PIL import Image\nfor _ in range(25):\n    Image.new('L', (1, 1)).show()"
    result = execute(world, many)
    assert len(result["value"]["images"]) == 20
    assert [log["message"] for log in result["logs"]] == [
        "further images were left out; save them to files"
    ]
    result = execute(world, PLOT + r"plt.title(r'$\nonsense$');")
    assert sizes(result["value"]) == []
    assert "could not be drawn" in result["logs"][0]["message"]


def test_arrays_and_tables_become_json(world):
    code = """
import numpy as np, pandas as pd
table = pd.DataFrame({"city": ["a", "b", "a"], "n": [1, 2, 2**40], "x": [0.5, None, 1.5]})
days = pd.Series(pd.to_datetime(["2026-01-02", None]))
[table["n"].sum(), np.eye(2, dtype=bool), table[1:2], table.groupby("city")["n"].max(),
 table.groupby("city")[["x"]].agg(["count"]), days]
"""
    assert execute(world, code)["value"]["result"] == [
        2**40 + 3,
        [[True, False], [False, True]],
        [{"city": "b", "n": 2, "x": None}],
        {"a": 2**40, "b": 2},
        [{"city": "a", "x count": 2}, {"city": "b", "x count": 0}],
        {"0": "2026-01-02T00:00:00", "1": None},
    ]


def test_the_command_line_saves_images_in_a_private_directory(world, tmp_path):
    command, env = [world.binary, "exec", "-"], world.env | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(command, input=PLOT, env=env, text=True, capture_output=True, check=True)
    saved = Path(re.search(r"image 1: (.*)", done.stderr)[1])
    assert size_of(saved.read_bytes()) == (300, 200)
    assert saved.parent.stat().st_mode & 0o077 == 0


def test_python_and_http_callers_get_images(host, world, serve):
    assert sizes(host.exec(PLOT).value) == [(300, 200)]
    headers = {"Authorization": f"Bearer {world.token()}", "Content-Type": "application/json"}
    body = json.dumps({"code": PLOT}).encode()
    with urllib.request.urlopen(
        urllib.request.Request(f"{serve().url}/v1/exec", body, headers)
    ) as r:
        assert sizes(json.load(r)["value"]) == [(300, 200)]


@pytest.mark.anyio
async def test_a_model_gets_image_content_and_no_base64_text(world, serve):
    drawing = "from PIL import Image\ndef run():\n    return {'art': [Image.new('L', (2, 3))]}"
    world.install("draw", drawing)
    async with Connector(world, serve, "stdio", "auto")() as client:
        plotted = await client.call_tool("run_code", {"code": PLOT + "2**70"})
        drawn = await client.call_tool("draw", {})
    assert plotted.structured_content["value"]["result"] == 2**70
    assert plotted.structured_content["value"]["images"][0]["data"] == "(image 1)"
    assert drawn.structured_content["art"][0]["data"] == "(image 1)"
    for reply, size in ((plotted, (300, 200)), (drawn, (2, 3))):
        text, image = reply.content
        assert len(text.text) < 1000
        assert (image.mime_type, size_of(base64.b64decode(image.data))) == ("image/png", size)


def test_the_report_example_returns_its_chart(world):
    example = ROOT / "neurons/spending-report"
    paths = json.dumps({"paths": [str(example / "fixtures/march.csv")]})
    value = world.run("run", example, "--input", paths, "--allow", f"fs-read:{example}")["value"]
    assert value["total"] == 1362.45
    assert list(value["by_category"].items())[:2] == [("Rent", 1150), ("Groceries", 145.55)]
    assert size_of(base64.b64decode(value["chart"]["data"])) == (640, 480)


@pytest.mark.parametrize(
    ("quotas", "code", "expected"),
    [
        ({}, "plt.figure(figsize=(400, 200)).add_subplot();", [(1600, 800)]),
        ({}, PLOT + "plt.title('\u4e2d', family='Missing');", [(300, 200)]),
        ({}, "plt.scatter(*np.random.rand(2, 1_000_000));", []),
        ({"ram_mb": 64}, "plt.imshow(np.zeros((3000, 3000), 'u1'));", []),
        ({"fuel": 300_000_000}, PLOT, []),
    ],
)
def test_drawing_neither_ends_a_script_nor_adds_to_its_output(world, quotas, code, expected):
    imports = "import numpy as np, matplotlib.pyplot as plt\n"
    value = execute(world, imports + code, **quotas)["value"]
    assert (sizes(value), value["stderr"]) == (expected, "")


def test_a_step_does_not_draw_what_a_failed_step_left(host):
    assert not host.exec(PLOT + "1 / 0", keep=True).ok
    assert sizes(host.exec("1", keep=True).value) == []
    assert sizes(host.exec("plt.show()", keep=True).value) == [(300, 200)]


def test_open_figures_keep_their_pixels_in_little_memory(world):
    code = """
import matplotlib.pyplot as plt, numpy as np
for number in range(12):
    plt.figure(figsize=(20, 20), facecolor=(number / 255, 0, 0)).canvas.draw()
[np.asarray(plt.figure(it).canvas.buffer_rgba())[9, 9, 0] for it in (1, 6, 12)]
"""
    assert execute(world, code, ram_mb=128)["value"]["result"] == [0, 5, 11]
