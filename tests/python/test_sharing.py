"""Neurons that travel between two hosts with different keys, as files and through a registry."""

import hashlib
import json
import shutil
import subprocess
import zipfile

import oras.client
import pytest
from conftest import World
from sharing_support import CuttingProxy, Registry

GREETER = """
async def run(ctx):
    await ctx.kv.set("seen", "a private note")
    said = await ctx.call("word")
    return {"text": said.value["word"]} if said.ok else said
"""


def word(text):
    return f"def run(**input):\n    return {{'word': {text!r}}}\n"


@pytest.fixture
def publisher(tmp_path):
    (tmp_path / "publisher").mkdir()
    world = World(tmp_path / "publisher")
    world.install("word", word("hello"))
    world.install("greeter", GREETER, may_call=["word"], capabilities=["kv"])
    world.exported = world.run("export", "greeter")
    world.archive = world.home / "greeter.neuron"
    return world


@pytest.fixture
def importer(tmp_path, publisher):
    (tmp_path / "importer").mkdir()
    world = World(tmp_path / "importer")
    world.policy(f"publishers:\n  team: {publisher.exported['publisher']} a comment\n")
    return world


@pytest.fixture
def registry(tmp_path):
    with Registry(tmp_path / "registry") as running:
        yield running


def installed(world):
    return sorted(neuron["name"] for neuron in world.run("list"))


def greeting(world):
    return world.run("invoke", "greeter", "--input", "{}")["value"]["text"]


def refusal(world, *arguments, status):
    before = installed(world)
    error = world.run(*arguments, status=status)["error"]
    assert installed(world) == before
    return f"{error['class']}: {error['message']}; {error['hint']}"


def files_of(archive):
    with zipfile.ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def pack(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def signed_again(publisher, files):
    """`files` with a list of hashes that `ssh-keygen` has signed with the publisher's key."""
    files = {name: files[name] for name in sorted(files) if not name.startswith("SHA256SUMS")}
    hashes = "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in files)
    key = next((publisher.root / "config").glob("*/publisher.key"))
    sign = ["ssh-keygen", "-Y", "sign", "-n", "neuron", "-f", key]
    signature = subprocess.run(sign, input=hashes.encode(), capture_output=True, check=True).stdout
    return files | {"SHA256SUMS": hashes.encode(), "SHA256SUMS.sig": signature}


def test_an_export_runs_under_another_key_and_carries_no_state(publisher, importer):
    assert greeting(publisher) == "hello"
    publisher.run("export", "greeter", "--out", "again.neuron")
    assert (publisher.home / "again.neuron").read_bytes() == publisher.archive.read_bytes()
    everything = b"".join(files_of(publisher.archive).values())
    assert b"/" + publisher.root.name.encode() not in everything
    assert not [name for name in files_of(publisher.archive) if "sqlite" in name or "hmac" in name]

    shown = importer.run("import", publisher.archive, "--dry-run")
    assert shown["neurons"][1]["added_capabilities"] == ["kv"]
    assert installed(importer) == []
    report = importer.run("import", publisher.archive)
    assert report["publisher"] == "team"
    assert [neuron["tests_passed"] for neuron in report["neurons"]] == [1, 1]
    assert greeting(importer) == "hello"
    importer.run("verify")


def test_ssh_keygen_and_sha256sum_check_an_archive_signed_with_a_users_key(publisher, tmp_path):
    key = tmp_path / "id_ed25519"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    publisher.run("export", "greeter", "--key", key)
    unpacked = tmp_path / "unpacked"
    shutil.unpack_archive(publisher.archive, unpacked, "zip")
    (unpacked / "allowed_signers").write_text("team " + key.with_suffix(".pub").read_text())
    check = (
        "ssh-keygen -Y verify -n neuron -f allowed_signers -I team -s SHA256SUMS.sig < SHA256SUMS"
        " && sha256sum --check SHA256SUMS"
    )
    assert b"neuron/body.py: OK" in subprocess.check_output(check, shell=True, cwd=unpacked)


def test_an_unknown_publisher_installs_nothing(publisher, importer):
    importer.policy("")
    said = refusal(importer, "import", publisher.archive, status=3)
    assert "not one that the policy trusts" in said
    assert publisher.exported["publisher"] in said


def test_a_changed_oversized_or_escaping_archive_installs_nothing(publisher, importer, tmp_path):
    files = files_of(publisher.archive)
    without_test = {name: files[name] for name in files if name != "neuron/test_birth.py"}
    other = {name.replace("/word/", "/other/"): files[name] for name in files if "/word/" in name}
    other["callees/other/manifest.yaml"] = other["callees/other/manifest.yaml"].replace(
        b"word", b"other"
    )
    failing = {"neuron/test_birth.py": b"def test_fails():\n    assert False\n"}
    cases = [
        (files | {"callees/word/body.py": word("bye")}, 3, "`callees/word/body.py` differs"),
        (files | {"neuron/extra.py": ""}, 3, "`neuron/extra.py` differs"),
        (without_test, 3, "`neuron/test_birth.py` is missing"),
        (files | {"SHA256SUMS": files["SHA256SUMS"] + b"\n"}, 3, "signature is not valid"),
        (files | {"neuron/fixtures/big": bytes(257 << 20)}, 2, "too large"),
        (signed_again(publisher, files | {"neuron/../../x.py": b""}), 2, "leads out"),
        (signed_again(publisher, files | {"/tmp/x.py": b""}), 2, "leads out"),
        (signed_again(publisher, files | other), 2, "not those that the neuron pins"),
        (signed_again(publisher, files | {"FORMAT": b"neuron archive 2\n"}), 2, "upgrade"),
        (signed_again(publisher, files | failing), 1, "birth_test"),
    ]
    for content, status, reason in cases:
        archive = pack(tmp_path / "bad.neuron", content)
        assert reason in refusal(importer, "import", archive, status=status)
    archive.write_bytes(publisher.archive.read_bytes()[:-100])
    assert "cut short" in refusal(importer, "import", archive, status=2)


def test_a_local_namesake_never_stands_in_for_a_callee(publisher, importer):
    importer.install("word", word("local"))
    assert "another `word` is installed" in refusal(importer, "import", publisher.archive, status=1)
    importer.run("import", publisher.archive, "--replace")
    assert greeting(importer) == "hello"

    importer.install("word", word("local"))
    error = importer.run("invoke", "greeter", "--input", "{}", status=3)["error"]
    assert "is not the version that `greeter` was published with" in error["message"]
    importer.run("rollback", "word")
    assert greeting(importer) == "hello"


def test_a_publisher_upgrades_their_own_neurons_unasked(publisher, importer):
    importer.run("import", publisher.archive)
    publisher.install("word", word("hi"), version="2.0.0")
    publisher.run("export", "greeter")
    importer.run("import", publisher.archive)
    assert greeting(importer) == "hi"


def test_an_import_breaks_no_other_neuron_unasked(publisher, importer):
    importer.run("import", publisher.archive)
    publisher.install("word", word("hi"), version="2.0.0")
    alone = publisher.home / publisher.run("export", "word")["file"]
    assert "stop `greeter` from calling it" in refusal(importer, "import", alone, status=1)
    assert greeting(importer) == "hello"


def test_an_export_overwrites_no_other_kind_of_file(publisher):
    (publisher.home / "notes.txt").write_text("mine")
    assert "exists" in refusal(publisher, "export", "word", "--out", "notes.txt", status=2)
    assert (publisher.home / "notes.txt").read_text() == "mine"


def test_recorded_data_travels_only_on_request(publisher):
    call = publisher.run("invoke", "word", "--input", '{"pin": "1234"}', "--record")
    test = publisher.run("replay", call["invocation_id"], "--as-test")["test"]
    (publisher.root / "sources/word/birth.yaml").write_text(
        test.replace("recorded call", "renamed")
    )
    publisher.run("install", publisher.root / "sources/word")
    assert "all that a real call read" in refusal(publisher, "export", "greeter", status=2)
    publisher.run("export", "greeter", "--with-recorded-data")
    assert b"1234" in files_of(publisher.archive)["callees/word/birth.yaml"]


def test_a_push_is_pulled_under_another_key_and_by_oras(publisher, importer, registry, tmp_path):
    reference = f"{registry.address}/team/greeter:1.0"
    assert "refused the credentials" in refusal(publisher, "push", "greeter", reference, status=1)
    registry.sign_in(publisher, importer)
    pushed = publisher.run("push", "greeter", reference)
    assert "does not have it" in refusal(importer, "pull", reference + ".1", status=2)
    importer.run("pull", reference)
    assert greeting(importer) == "hello"
    importer.run("pull", pushed["reference"])

    client = oras.client.OrasClient(insecure=True, auth_backend="basic")
    client.auth.set_basic_auth(*Registry.ACCOUNT)
    (pulled,) = client.pull(reference, outdir=str(tmp_path / "oras"))
    assert pulled.endswith("greeter.neuron")
    assert importer.run("import", pulled)["publisher"] == "team"


def test_a_moved_tag_installs_nothing(publisher, importer, registry):
    registry.sign_in(publisher, importer)
    first, second = (f"{registry.address}/greeter:{tag}" for tag in ("1.0", "2.0"))
    publisher.run("push", "greeter", first)
    importer.run("pull", first)
    publisher.install("word", word("hi"), version="2.0.0")
    publisher.run("push", "greeter", second)

    registry.copy_tag("greeter", "1.0", "3.0")
    third = f"{registry.address}/greeter:3.0"
    assert "pushed this as `greeter:1.0`" in refusal(importer, "pull", third, status=3)
    publisher.run("push", "greeter", first)
    assert "the tag has been moved" in refusal(importer, "pull", first, status=1)
    assert greeting(importer) == "hello"
    importer.run("pull", first, "--replace")
    assert greeting(importer) == "hi"


def test_a_changed_layer_or_an_interrupted_pull_installs_nothing(publisher, importer, registry):
    registry.sign_in(publisher, importer)
    reference = f"{registry.address}/greeter:1.0"
    publisher.run("push", "greeter", reference)
    with CuttingProxy(registry.address) as proxy:
        registry.sign_in(importer, address=proxy.address)
        said = refusal(importer, "pull", f"{proxy.address}/greeter:1.0", status=1)
    assert "the connection failed" in said

    registry.sign_in(importer)
    digest = json.loads(registry.manifest("greeter", "1.0"))["layers"][0]["digest"]
    layer = registry.blob_file(digest)
    whole = layer.read_bytes()
    layer.write_bytes(whole[:100] + bytes([whole[100] ^ 1]) + whole[101:])
    assert "does not match its digest" in refusal(importer, "pull", reference, status=3)
    layer.write_bytes(whole)
    importer.run("pull", reference)
    assert greeting(importer) == "hello"


def test_a_reference_must_name_its_registry(publisher):
    assert "names no registry" in refusal(publisher, "push", "greeter", "team/greeter", status=2)
