"""How many approvals everyday jobs take under the default policy. docs/grants.md has the counts."""

import subprocess

import pytest
from flow_support import connection, web_server
from mcp.types import ElicitResult
from mcp_support import shape

REPORT = """
import csv, os

totals = {}
for name in ["january", "february"]:
    with open(os.path.expanduser(f"~/finance/{name}.csv")) as file:
        totals[name] = sum(int(row["amount"]) for row in csv.DictReader(file))
with open(os.path.expanduser("~/reports/totals.txt"), "w") as file:
    file.write(str(totals))
"""
SORTER = {
    "manifest": """
name: sort-folder
version: 1.0.0
purpose: Moves each file of a folder into a subfolder named after its extension.
capabilities: ["fs-read:$folder", "fs-write:$folder"]
input_schema: { type: object, required: [folder], properties: { folder: { type: string } } }
output_schema: { type: object }
""",
    "source": """
from pathlib import Path

def place(path):
    return path.parent / path.suffix[1:] / path.name

async def run(ctx, folder):
    files = [path for path in Path(folder).expanduser().iterdir() if path.is_file()]
    for path in files:
        place(path).parent.mkdir(exist_ok=True)
        path.rename(place(path))
    return {"moved": len(files)}
""",
    "tests": """
from pathlib import Path
import body

def test_place():
    assert body.place(Path("a/b.txt")) == Path("a/txt/b.txt")
""",
}
FETCH = """
import json, urllib.request

headers = {"Authorization": f"Bearer {ctx.secret('tracker')}"}
json.load(urllib.request.urlopen(urllib.request.Request("http://HOST/issues", headers=headers)))
"""
QUESTION = "import os\nopen(os.path.expanduser('~/notes/todo.txt')).read().count('urgent')"
RENAME = """
from pathlib import Path

for path in Path("~/project").expanduser().rglob("*.py"):
    path.write_text(path.read_text().replace("OLD", "NEW"))
"""
READ_PDF = """
# /// script
# dependencies = ["pypdf"]
# ///
import os, pypdf

pypdf.PdfReader(os.path.expanduser("~/papers/lease.pdf")).pages[0].extract_text()
"""


def pdf(text):
    content = f"BT /F1 12 Tf 20 50 Td ({text}) Tj ET"
    font = "<< /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 400 99] /Contents 4 0 R /Resources {font} >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
    ]
    document, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(document):010} 00000 n \n"
        document += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n{len(document)}\n%%EOF\n"
    return document + table + trailer


class Person:
    """Gives the answers that are planned for a job, and must be asked exactly that often."""

    def __init__(self):
        self.planned, self.prompts = [], []

    async def __call__(self, context, params):
        self.prompts.append(params.message)
        answer = self.planned.pop(0) if self.planned else "reject"
        offered = params.requested_schema["properties"]["answer"]["enum"]
        return ElicitResult(
            action="accept", content={"answer": answer if answer in offered else "reject"}
        )

    async def does(self, job, *answers):
        self.planned, before = list(answers), len(self.prompts)
        await job
        assert len(self.prompts) - before == len(answers), self.prompts[before:]


class Jobs:
    """What the agent does, and how the person can tell that it worked."""

    def __init__(self, world, client, host, received):
        self.home, self.client, self.host, self.received = world.home, client, host, received

    def put(self, name, text):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    async def call(self, tool, **arguments):
        reply = await self.client.call_tool(tool, arguments)
        assert not reply.is_error, reply.content[0].text
        return shape(reply)

    async def run(self, code, *capabilities):
        ran = await self.call("run_code", code=code, capabilities=list(capabilities))
        return ran["value"]["result"]

    async def report(self, amount):
        for name in ["january", "february"]:
            self.put(f"finance/{name}.csv", f"amount\n{amount}\n1\n")
        (self.home / "reports").mkdir(exist_ok=True)
        reads = ["fs-read:~/finance/january.csv", "fs-read:~/finance/february.csv"]
        await self.run(REPORT, *reads, "fs-write:~/reports")
        assert f"'february': {amount + 1}" in (self.home / "reports/totals.txt").read_text()

    async def install_sorter(self):
        (self.home / "Downloads").mkdir()
        await self.call("create_neuron", **SORTER, first_call={"folder": "~/Downloads"})

    async def sort(self, batch):
        for number in range(30):
            self.put(f"Downloads/{batch}-{number}.{['jpg', 'pdf'][number % 2]}", "x")
        assert await self.call("sort-folder", folder="~/Downloads") == {"moved": 30}
        assert (self.home / f"Downloads/pdf/{batch}-1.pdf").exists()

    async def fetch(self):
        code = FETCH.replace("HOST", self.host)
        assert await self.run(code, f"http:{self.host}", "secret:tracker") == {"open": 3}
        assert self.received.pop() == ("/issues", "Bearer t0ken-of-the-tracker")

    async def question(self):
        self.put("notes/todo.txt", "urgent: rent\nlater: fence\nurgent: tax\n")
        assert await self.run(QUESTION, "fs-read:~/notes/todo.txt") == 2

    async def rename(self, old, new):
        for number in range(20):
            self.put(f"project/src/module{number}.py", f"def {old}():\n    pass\n")
        code = RENAME.replace("OLD", old).replace("NEW", new)
        await self.run(code, "fs-read:~/project", "fs-write:~/project")
        assert new in (self.home / "project/src/module7.py").read_text()

    async def read_pdf(self):
        self.put("papers/lease.pdf", pdf("Rent is due monthly"))
        assert await self.run(READ_PDF, "fs-read:~/papers/lease.pdf") == "Rent is due monthly"


@pytest.mark.anyio
async def test_everyday_jobs_take_few_approvals_and_none_that_was_waived(world):
    person = Person()
    with web_server() as (host, received):
        command = [world.binary, "secret", "set", "tracker", "--host", host]
        subprocess.run(command, input=b"t0ken-of-the-tracker", env=world.env, check=True)
        async with connection(world, "owner", elicitation_callback=person) as client:
            jobs = Jobs(world, client, host, received)
            await person.does(jobs.report(10), "session_change_all")
            await person.does(jobs.install_sorter(), "lasting_change_neuron")
            await person.does(jobs.sort("monday"))
            await person.does(jobs.sort("tuesday"))
            await person.does(jobs.fetch(), "session_read_all")
            assert f"{world.home}/finance" in person.prompts[-1]
            await person.does(jobs.fetch())
            await person.does(jobs.question(), "once")
            # This person wants to see each change to their source code.
            await person.does(jobs.rename("load", "fetch"), "session_read_all", "once")
            await person.does(jobs.read_pdf(), "once", "session_read_all")
            assert len(person.prompts) == 8

            await person.does(jobs.report(20))
            await person.does(jobs.sort("wednesday"))
            await person.does(jobs.read_pdf())
            await person.does(jobs.question(), "once")
            await person.does(jobs.rename("save", "store"), "once")
            # The session has read three more places since the person last let it reach this host.
            await person.does(jobs.fetch(), "session_read_all")
            assert f"{world.home}/notes" in person.prompts[-1]
            await person.does(jobs.fetch())
    assert [grant["neuron"] for grant in world.run("approvals", "grants")] == ["sort-folder"]
