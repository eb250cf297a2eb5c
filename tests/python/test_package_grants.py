"""Wider answers and private data, from the Python package."""

from package_support import (
    BIRTH,
    BODY,
    install,
    manifest,
    open_host,  # noqa: F401
)


def test_one_approval_covers_an_install_and_its_first_call(host, world):
    given = {"folder": str(world.home / "notes")}
    reader = manifest("reader", capabilities=["fs-read:$folder"])
    asked = host.create(reader, BODY, birth=BIRTH, first_call=given)
    assert host.approve(asked.proposal.id).ok
    assert host.invoke("reader", given).ok

    asked = host.invoke("reader", given)
    assert host.approve(asked.proposal.id, scope="session_read_neuron").ok
    assert host.invoke("reader", given).ok


def test_a_request_is_asked_about_until_the_conversation_is_over(host, world):
    world.policy("autonomy: full")
    install(host, "reader", capabilities=["fs-read:~/notes"])
    install(host, "fetcher", capabilities=["http:example.invalid"])
    assert host.invoke("fetcher").ok and host.invoke("reader").ok
    (pair,) = host.invoke("fetcher").proposal["effects"]
    assert pair == f"flow:fs-read:{world.home}/notes -> http:example.invalid"
    assert host.invoke("fetcher", allow=["fs-read:~/notes", "http:example.invalid"]).ok
    assert host.forget_reads()
    assert host.invoke("fetcher").ok
