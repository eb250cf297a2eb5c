import argparse
import asyncio
import codecs
import contextlib
import csv
import decimal
import encodings.aliases
import functools
import hashlib
import io
import json
import pickle
import sqlite3
import time
import traceback
import zoneinfo
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

from body import run


@contextlib.contextmanager
def raises(kind):
    try:
        yield
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


async def write(ctx, path, text):
    async with ctx.open(path, "w") as file:
        await file.write(text)


async def test_the_body_runs_under_its_manifest_and_the_test_does_not(ctx):
    await write(ctx, "granted.txt", "yes")
    await write(ctx, "~/other.txt", "no")
    assert await run(ctx, "granted.txt") == "yes"
    with raises(PermissionError):
        await run(ctx, path="granted.txt", other="~/other.txt")
    with raises(PermissionError):
        await run(ctx, path="granted.txt", other="~/other.txt", again=True)
    assert await ctx.exists(Path("~/other.txt").expanduser().resolve())


async def test_file_failures_are_the_usual_exceptions(ctx):
    await write(ctx, "dir/file", "é")
    for kind, action in [
        (FileNotFoundError, lambda: ctx.stat("missing")),
        (FileNotFoundError, lambda: ctx.rename("missing", "other")),
        (FileNotFoundError, lambda: ctx.mkdir("a/b/c")),
        (FileExistsError, lambda: ctx.mkdir("dir")),
        (FileExistsError, lambda: ctx.open("dir/file", "x")),
        (IsADirectoryError, lambda: ctx.open("dir")),
        (NotADirectoryError, lambda: ctx.listdir("dir/file")),
        (OSError, lambda: ctx.remove("dir")),
        (UnicodeDecodeError, lambda: ctx.open("dir/file", encoding="ascii").read()),
        (io.UnsupportedOperation, lambda: ctx.open("dir/file").write("x")),
    ]:
        with raises(kind):
            await action()
    assert not await ctx.exists("dir/file/beneath")


async def test_bad_arguments_raise_and_leave_the_file_alone(ctx):
    await write(ctx, "file", "kept")
    for kind, action in [
        (ValueError, lambda: ctx.open("file", "rw")),
        (ValueError, lambda: ctx.open("file", "w", newline="x")),
        (LookupError, lambda: ctx.open("file", "w", encoding="no-such")),
        (TypeError, lambda: ctx.open(None)),
        (TypeError, lambda: ctx.stat(b"file")),
        (UnicodeEncodeError, lambda: ctx.stat("\ud800")),
        (OSError, lambda: ctx.open("file", "rb").seek(-1)),
        (TypeError, lambda: ctx.kv.get(1)),
        (ValueError, lambda: ctx.kv.set("key", float("inf"))),
        (TypeError, lambda: ctx.call(None)),
        (TypeError, lambda: ctx.http("GET", "https://example.com", headers={"a": 1})),
        (TypeError, lambda: ctx.http("POST", "https://example.com", body={"a": 1})),
        (ValueError, lambda: ctx.http("GET", "https://example.com", timeout=-1)),
    ]:
        with raises(kind):
            await action()
    assert await ctx.open("file").read() == "kept"


async def test_files_serve_the_libraries_that_do_not_await(ctx):
    async with ctx.open("rows.csv", "w", newline="") as file:
        csv.writer(file).writerows([["a", "b\nc"], [1, 2]])
    assert list(csv.reader(ctx.open("rows.csv", newline=""))) == [["a", "b\nc"], ["1", "2"]]
    json.dump({"a": 1}, ctx.open("never-closed.json", "w"))
    assert await ctx.open("never-closed.json").read() == '{"a": 1}'


async def test_a_write_larger_than_one_transfer_arrives_whole(ctx):
    data = bytes(range(251)) * 20_000
    async with ctx.open("large", "wb") as file:
        assert await file.write(data) == len(data)
    assert await ctx.open("large", "rb").read() == data


async def test_kv_holds_json(ctx):
    assert await ctx.kv.get("key") is None
    await ctx.kv.set("key", {"when": datetime(2026, 1, 2), "none": None})
    assert await ctx.kv.get("key", 0) == {"when": "2026-01-02T00:00:00", "none": None}
    await ctx.kv.delete("key")
    assert await ctx.kv.get("key", 0) == 0


def test_json_loads_is_still_json_loads(ctx):
    for text in ['{"a": [1, 2.5]}\r\n', ' {"a": [1, 2.5]} \t', b'{"a": [1, 2.5]}']:
        assert json.loads(text) == ctx.json_loads(text) == {"a": [1, 2.5]}
    for text in ["", "{} x", "{}\n{}", "[1,]", "\ufeff{}"]:
        with raises(json.JSONDecodeError):
            json.loads(text)
    assert json.loads("1.10", parse_float=decimal.Decimal) == decimal.Decimal("1.10")
    assert ctx.json_loads("\ufeff{}") == {}


async def test_sleeps_overlap_and_end_in_order():
    ended = []

    async def nap(seconds):
        await asyncio.sleep(seconds)
        ended.append(seconds)
        return seconds

    started = time.monotonic()
    assert await asyncio.gather(nap(0.06), nap(0)) == [0.06, 0]
    assert ended == [0, 0.06] and time.monotonic() - started >= 0.06


async def test_timeouts_cancel():
    with raises(TimeoutError):
        await asyncio.wait_for(asyncio.sleep(600), 0.001)
    with raises(TimeoutError):
        async with asyncio.timeout(0.001):
            await asyncio.Event().wait()


async def test_tasks_queues_locks_and_threads_work_together():
    queue, lock, squares = asyncio.Queue(1), asyncio.Lock(), []

    async def work():
        while (number := await queue.get()) is not None:
            async with lock:
                squares.append(await asyncio.to_thread(pow, number, 2))

    async with asyncio.TaskGroup() as group:
        group.create_task(work())
        group.create_task(work())
        for item in (1, 2, 3, None, None):
            await queue.put(item)
    assert sorted(squares) == [1, 4, 9]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(abs, [-1, -2])) == [1, 2]


def test_a_plain_test_may_start_its_own_loop():
    assert asyncio.run(asyncio.sleep(0, "done")) == "done"


def test_every_codec_is_there():
    # These need Windows, or bz2.
    for name in set(encodings.aliases.aliases.values()) - {"mbcs", "bz2_codec"}:
        codecs.lookup(name)
    assert "日本".encode("shift_jis") == b"\x93\xfa\x96\x7b"


def test_time_zones_are_there():
    assert len(zoneinfo.available_timezones()) > 590
    summer = datetime(2040, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Rome"))
    assert summer.utcoffset() == timedelta(hours=2)
    with raises(zoneinfo.ZoneInfoNotFoundError):
        zoneinfo.ZoneInfo("Europe")


def test_parts_that_are_imported_lazily_are_there():
    assert f"{decimal.Decimal('-0.001'):z.2f}" == "0.00"
    assert divmod(7**40_000, 7**20_000) == (7**20_000, 0)
    assert codecs.decode(r"\N{SNOWMAN}", "unicode_escape") == "☃"
    assert pickle.loads(pickle.dumps(Path("a"), protocol=0)) == Path("a")
    assert "traceback.format_stack()" in traceback.format_stack()[-1]


def test_what_expects_a_process_finds_enough_of_one():
    assert argparse.ArgumentParser().prog == "body.py"
    assert 0 <= time.process_time() <= time.monotonic()


def test_sqlite_sorts_more_than_its_cache_holds():
    database = sqlite3.connect(":memory:")
    database.execute("create table t (text)")
    database.executemany("insert into t values (?)", ([f"{n:<2000}"] for n in range(3000)))
    assert database.execute("select text from t order by 1 desc").fetchone()[0].strip() == "999"


def test_pbkdf2_gives_what_openssl_does():
    key = hashlib.pbkdf2_hmac("sha1", b"p" * 65, b"salt", 3, 25)
    assert key.hex() == "2831545255ebdfddea03e922dfe6b5ad3ce6b3f3194d4427b0"


def test_recursion_through_c_reaches_the_default_limit():
    @functools.cache
    def depth(n):
        return n and depth(n - 1) + 1

    assert depth(950) == 950
    nested = "[" * 950 + "]" * 950
    assert repr(json.loads(nested)) == nested


def test_a_long_chain_is_freed_without_overflowing_the_stack():
    class Link:
        freed = 0

        def __init__(self, rest):
            self.rest = rest

        def __del__(self):
            Link.freed += 1

    chain = None
    for _ in range(100_000):
        chain = Link(chain)
    del chain
    assert Link.freed == 100_000
