"""Fits the standard library's Python modules to the sandbox, once they are imported."""

import asyncio
import concurrent.futures.thread
import hashlib
import http.client
import importlib
import io
import json
import logging.handlers
import mimetypes
import multiprocessing.pool
import os
import queue
import sched
import shutil
import sys
import threading
import urllib.request
from contextlib import suppress
from typing import Any, cast

from wit_world.imports import system

from .. import loop, values
from ..patching import replace, replace_builtins
from ..threads import scheduler
from ..threads.calls import allow_pauses
from .pbkdf2 import pbkdf2_hmac

# CPython's default counts processors, and its upper bound suits threads that only wait.
_DEFAULT_POOL_WORKERS = 32


def adapt() -> None:
    """Applies every change."""
    mimetypes.knownfiles.clear()
    mimetypes.init()
    replace(json, loads=values.loads)
    replace(hashlib, pbkdf2_hmac=pbkdf2_hmac)
    replace_builtins(sys.modules["posix"], os, _exit=lambda status: system.exit(status % 256))
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(errors="backslashreplace")
    _use_our_event_loop()
    _fit_executors()
    _fit_multiprocessings_thread_pool()
    allow_pauses(threading, queue, sched, concurrent.futures._base, concurrent.futures.thread)
    allow_pauses(asyncio.base_events, asyncio.runners, multiprocessing.pool)
    allow_pauses(logging.handlers)
    allow_pauses(http.client, urllib.request, json.load, shutil.copyfileobj)


def _use_our_event_loop() -> None:
    # componentize-py imports this later; it claims asyncio for a loop that needs an async host.
    with suppress(ModuleNotFoundError):
        importlib.import_module("componentize_py_async_support")
    asyncio.events._set_running_loop(None)
    policy = cast(Any, asyncio.events._get_event_loop_policy())
    replace(policy, _loop_factory=loop.Loop, _local=type(policy._local)())
    replace(asyncio, EventLoop=loop.Loop, SelectorEventLoop=loop.Loop)


def _fit_executors() -> None:
    initialise = concurrent.futures.ThreadPoolExecutor.__init__
    replace(initialise, __defaults__=(_DEFAULT_POOL_WORKERS, *(initialise.__defaults__ or ())[1:]))

    worker_context = cast(Any, concurrent.futures.thread).WorkerContext
    initialise_worker = worker_context.initialize

    def start_worker(self: Any) -> None:
        # Work that cannot pause would otherwise hold up `submit`, and so never overlap.
        scheduler.give_way()
        initialise_worker(self)

    replace(worker_context, initialize=start_worker)
    allow_pauses(start_worker, initialise_worker)


def _fit_multiprocessings_thread_pool() -> None:
    """It would tell its own threads of changes through a pipe."""
    pool = cast(Any, multiprocessing.pool)
    set_up_queues = pool.ThreadPool._setup_queues

    def set_up(self: Any) -> None:
        set_up_queues(self)
        self._ctx = queue

    def wait_for_updates(sentinels: object, notifier: Any, timeout: object = None) -> None:
        notifier.get()

    replace(pool.ThreadPool, _setup_queues=set_up, _get_sentinels=lambda self: [])
    replace(pool.Pool, _wait_for_updates=staticmethod(wait_for_updates))
    allow_pauses(wait_for_updates)
