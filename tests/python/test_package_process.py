"""The Python package: threads, event loops, cancellation, signals, forks and exit."""

import asyncio
import fcntl
import gc
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from package_support import (
    PACKAGE_PATH,
    call,
    install,
    open_host,  # noqa: F401
    script,
)

# Says that it runs, through a tool, and then never ends.
ENDLESS = """
async def run(ctx):
    await ctx.call("started")
    while True:
        pass
"""


@pytest.fixture
def endless(world):
    world.install("endless", ENDLESS, may_call=["started"])


def classes(host, name="endless"):
    return [row.error_class for row in host.journal(name)]


def test_threads_share_a_host(host):
    install(host)
    with ThreadPoolExecutor(8) as pool:
        values = list(pool.map(lambda n: host.invoke("doer", {"n": n}).unwrap(), range(200)))
    assert values == [{"n": n} for n in range(200)]
    assert len({row.invocation_id for row in host.journal("doer", limit=None)}) == 200


def test_python_runs_while_a_guest_does(host, world):
    world.install("brief", ENDLESS, may_call=["started"], quotas={"wall_time_s": 1})
    started = threading.Event()
    host.register_tool("started", started.set, reversibility="reversible")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(host.invoke, "brief")
        assert started.wait(30)
        for _ in range(5):
            threading.Event().wait(0.01)
        assert host.journal("brief") == []
        assert running.result().outcome == "timeout"


def test_loops_come_and_go_and_leave_no_descriptors(host):
    install(host)

    async def naps():
        calls = [host.ainvoke("doer", {"op": "sleep", "seconds": 0.001, "n": n}) for n in range(5)]
        return [result.value["n"] for result in await asyncio.gather(*calls)]

    def descriptors_after(loops):
        with ThreadPoolExecutor(3) as pool:
            for values in pool.map(lambda _: asyncio.run(naps()), range(loops)):
                assert values == list(range(5))
        gc.collect()
        return len(os.listdir("/dev/fd"))

    before = descriptors_after(3)
    assert descriptors_after(20) < before + 10


@pytest.mark.anyio
async def test_cancelling_a_task_stops_the_guest_and_journals_it(host, endless):
    started = asyncio.Event()

    @host.tool("started", reversibility="reversible")
    async def note():
        started.set()

    task = asyncio.create_task(host.ainvoke("endless"))
    await started.wait()
    await asyncio.sleep(0.02)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert classes(host) == ["cancelled"]


@pytest.mark.anyio
async def test_cancelling_a_task_cancels_its_tool(host):
    started, stopped = asyncio.Event(), asyncio.Event()

    @host.tool(reversibility="reversible")
    async def waits():
        started.set()
        try:
            await asyncio.Future()
        finally:
            stopped.set()

    install(host, may_call=["waits"])
    task = asyncio.create_task(host.ainvoke("doer", call("waits")))
    await started.wait()
    task.cancel()
    await asyncio.wait_for(stopped.wait(), 30)
    assert classes(host, "doer") == ["cancelled"]


@pytest.mark.anyio
async def test_calls_that_never_wait_still_let_the_loop_turn(host):
    turned = []
    asyncio.get_running_loop().call_soon(turned.append, True)
    for _ in range(40):
        assert not await host.ainvoke("doer", {"a": object()})
    assert turned


@pytest.mark.parametrize("way", ["host.invoke('endless')", "asyncio.run(host.ainvoke('endless'))"])
def test_ctrl_c_stops_the_guest_and_journals_it(host, world, endless, way):
    source = f"""
        import asyncio, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        host.register_tool("started", lambda: print(flush=True), reversibility="reversible")
        try:
            {way}
        except KeyboardInterrupt:
            print(host.journal("endless")[0].error_class)
    """
    with subprocess.Popen(**script(world, source), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == "cancelled\n"
    assert process.returncode == 0


@pytest.mark.parametrize("way", ["host.invoke(*call)", "asyncio.run(interrupted())"])
@pytest.mark.embedded
def test_an_interruption_during_a_commit_waits_and_carries_the_result(host, world, way):
    install(host, capabilities=["fs-write:."])
    path = host.workspace / "files/a"
    source = f"""
        import asyncio, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        call = "doer", {{"op": "write", "path": {str(path)!r}, "text": "x"}}

        async def interrupted():
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGINT, asyncio.current_task().cancel)
            await host.ainvoke(*call)

        try:
            {way}
        except (KeyboardInterrupt, asyncio.CancelledError) as interruption:
            print(host.journal("doer")[0].outcome, interruption.neuron_result.outcome)
    """
    ledger = host.workspace / "state/file-changes"
    ledger.mkdir(exist_ok=True)

    def ledger_is_locked():
        with (ledger / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    # A commit that has the ledger writes its row first, and so waits for this transaction.
    with closing(sqlite3.connect(host.workspace / "neurons/doer/journal.sqlite")) as journal:
        journal.execute("BEGIN IMMEDIATE")
        process = subprocess.Popen(**script(world, source), stdout=subprocess.PIPE)
        while not ledger_is_locked():
            assert process.poll() is None
            time.sleep(0.005)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        time.sleep(0.1)
    assert process.communicate(timeout=60)[0] == "success success\n"
    assert path.read_text() == "x"


@pytest.mark.embedded
def test_reading_a_journal_with_pythons_own_sqlite_loses_no_row(host):
    install(host)
    journal = host.workspace / "neurons/doer/journal.sqlite"
    for calls in range(1, 4):
        host.invoke("doer").unwrap()
        with closing(sqlite3.connect(journal)) as reader:
            assert reader.execute("SELECT count(*) FROM invocations").fetchone() == (calls,)
    count = (
        "import sqlite3, sys; print(len(list(sqlite3.connect(sys.argv[1]).execute(sys.argv[2]))))"
    )
    command = [sys.executable, "-c", count, journal, "SELECT 1 FROM invocations"]
    assert subprocess.check_output(command, text=True) == "3\n"


def test_a_guests_trap_does_not_end_a_process_that_has_faulthandler_on(host, world):
    world.install("aborts", "async def run(ctx):\n    import os\n    os.abort()\n")
    install(host)
    source = """
        import faulthandler
        host.invoke("doer").unwrap()
        faulthandler.enable()
        print(host.invoke("aborts").error.error_class, host.invoke("doer").ok)
    """
    done = subprocess.run(**script(world, source), capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "trap True\n", "")


def test_the_interpreter_exits_with_calls_in_flight(host, world, endless):
    source = """
        import asyncio, threading
        arrived, stuck = threading.Semaphore(0), iter([True, False, False])

        @host.tool(reversibility="reversible")
        def started():
            arrived.release()
            if next(stuck):
                threading.Event().wait()

        blocking = lambda: host.invoke("endless")
        for work in [blocking, blocking, lambda: asyncio.run(host.ainvoke("endless"))]:
            threading.Thread(target=work, daemon=True).start()
            arrived.acquire()
    """
    done = subprocess.run(**script(world, source), capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert classes(host) == ["cancelled"] * 3


def test_the_child_of_a_process_with_a_host_is_told_to_spawn(host, world):
    install(host)
    source = """
        import asyncio, os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        host.invoke("doer").unwrap()
        if os.fork() == 0:
            assert "forked" in host.invoke("doer").error.message
            assert "spawn" in asyncio.run(host.ainvoke("doer")).error.hint
            try:
                neuron_host.Host()
            except neuron_host.NeuronHostError:
                del host
                sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        host.invoke("doer").unwrap()
    """
    done = subprocess.run(**script(world, source), capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert classes(host, "doer") == [None, None]


def test_children_forked_before_any_host_open_their_own(host, world):
    install(host)
    source = """if True:
        import multiprocessing
        from neuron_host import Host

        def work(n):
            return Host().invoke("doer", {"n": n})

        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert [result.value["n"] for result in pool.map(work, range(4))] == [0, 1, 2, 3]
    """
    environment = {**world.env, "PYTHONPATH": PACKAGE_PATH}
    subprocess.run([sys.executable, "-c", source], env=environment, check=True, timeout=60)
    assert len({row.trace_id for row in host.journal("doer")}) == 4
