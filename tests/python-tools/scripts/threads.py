"""Threads give here what they give on CPython."""

import asyncio
import concurrent.futures as futures
import contextvars
import functools
import io
import logging.handlers
import queue
import threading
import time
import traceback
import unittest
from contextlib import redirect_stderr
from multiprocessing.pool import ThreadPool


def started(target, *args, **options):
    thread = threading.Thread(target=target, args=args, **options)
    thread.start()
    return thread


class Threads(unittest.TestCase):
    def test_workers_outlive_a_join_of_their_queue(self):
        work, seen = queue.Queue(), []

        def worker():
            while (item := work.get()) is not None:
                seen.append(item)
                work.task_done()

        threads = [started(worker) for _ in range(3)]
        for batch in (range(5), range(5, 10)):
            for item in batch:
                work.put(item)
            work.join()
        for _ in threads:
            work.put(None)
        for thread in threads:
            thread.join()
        self.assertEqual(sorted(seen), list(range(10)))

    def test_a_pipeline_of_bounded_queues(self):
        first, second = queue.Queue(1), queue.Queue(2)

        class Squarer(threading.Thread):
            def run(self):
                for number in iter(first.get, None):
                    second.put(number * number)
                second.put(None)

        def produce():
            for number in [*range(500), None]:
                first.put(number)

        threads = [started(produce), Squarer()]
        threads[1].start()
        self.assertEqual(list(iter(second.get, None)), [n * n for n in range(500)])
        for thread in threads:
            thread.join()

    def test_a_loop_runs_until_it_is_told_to_stop(self):
        for pause in (lambda: time.sleep(0.001), lambda: None):
            state = {"stop": False, "turns": 0}

            def spin(state=state, pause=pause):
                while not state["stop"]:
                    state["turns"] += 1
                    pause()

            thread = started(spin)
            while state["turns"] < 3:
                pass
            state["stop"] = True
            while thread.is_alive():
                pass

    def test_a_lock_excludes_across_a_sleep(self):
        lock, total = threading.Lock(), [0]

        def add():
            with lock:
                before = total[0]
                time.sleep(0.001)
                total[0] = before + 1

        for thread in [started(add) for _ in range(20)]:
            thread.join()
        self.assertEqual(total, [20])
        with lock:
            self.assertFalse(lock.acquire(timeout=0.001))

    def test_a_pool_overlaps_as_many_as_it_has_workers(self):
        barrier = threading.Barrier(4)

        class Job:
            def __init__(self, number):
                barrier.wait()
                self.number = number

            def __call__(self):
                barrier.wait()
                return self.number

        with futures.ThreadPoolExecutor(4) as pool:
            jobs = list(pool.map(Job, range(12)))
            done = futures.as_completed([pool.submit(functools.partial(job)) for job in jobs])
            self.assertEqual(sorted(future.result() for future in done), list(range(12)))
        with ThreadPool(3) as pool:
            self.assertEqual(pool.map(abs, [-1, -2, -3, -4]), [1, 2, 3, 4])

    def test_work_overlaps_beneath_a_function_in_c(self):
        barrier = threading.Barrier(4)
        meet = functools.lru_cache(lambda _: barrier.wait())
        with futures.ThreadPoolExecutor(4) as pool:
            self.assertEqual(sorted(pool.map(meet, range(4))), [0, 1, 2, 3])

    def test_timers_fire_in_order_unless_cancelled(self):
        fired = []
        timers = [threading.Timer(delay, fired.append, [delay]) for delay in (0.5, 0.01, 600)]
        for timer in timers:
            timer.start()
        timers[2].cancel()
        for timer in timers:
            timer.join()
        self.assertEqual(fired, [0.01, 0.5])

    def test_each_thread_has_its_own_locals_context_and_name(self):
        local, variable, seen = threading.local(), contextvars.ContextVar("v", default=0), {}
        barrier = threading.Barrier(2)

        def keep(number):
            local.number = number
            variable.set(number)
            barrier.wait()
            seen[threading.current_thread().name] = (local.number, variable.get())

        for thread in [started(keep, number, name=f"t{number}") for number in (1, 2)]:
            thread.join()
        self.assertEqual(seen, {"t1": (1, 1), "t2": (2, 2)})
        self.assertEqual((hasattr(local, "number"), variable.get()), (False, 0))

    def test_exceptions_pass_through_paused_functions(self):
        def inner(items):
            time.sleep(0)
            return next(items)

        def outer():
            try:
                inner(iter(()))
            except StopIteration:
                time.sleep(0)
                return [inner(iter("a")), 1 / 0]

        with futures.ThreadPoolExecutor() as pool:
            error = pool.submit(outer).exception()
        self.assertIsInstance(error.__context__, StopIteration)
        last = traceback.extract_tb(error.__traceback__)[-1]
        self.assertEqual((last.name, last.line), ("outer", 'return [inner(iter("a")), 1 / 0]'))
        with redirect_stderr(io.StringIO()) as printed:
            started(outer).join()
        self.assertIn("ZeroDivisionError", printed.getvalue())

    def test_asyncio_and_threads_wait_for_each_other(self):
        barrier = threading.Barrier(3)

        async def meet():
            loop = asyncio.get_running_loop()

            def call_back():
                barrier.wait()
                return asyncio.run_coroutine_threadsafe(asyncio.sleep(0, "loop"), loop).result()

            def own_loop():
                barrier.wait()
                return asyncio.run(asyncio.sleep(0.001, "own"))

            return await asyncio.gather(*map(asyncio.to_thread, (call_back, own_loop, own_loop)))

        self.assertEqual(asyncio.run(meet()), ["loop", "own", "own"])

    def test_a_log_listener_runs_beside_the_program(self):
        records, kept = queue.SimpleQueue(), logging.handlers.BufferingHandler(9)
        listener = logging.handlers.QueueListener(records, kept)
        listener.start()
        records.put(logging.makeLogRecord({"msg": "heard"}))
        listener.stop()
        self.assertEqual([record.msg for record in kept.buffer], ["heard"])

    def test_deep_and_busy_work_is_unchanged(self):
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        def depth(n):
            return depth(n - 1) + 1 if n else time.sleep(0) or 0

        with futures.ThreadPoolExecutor(2) as pool:
            work = [pool.submit(fibonacci, 20), pool.submit(depth, 800)]
            self.assertEqual([future.result() for future in work], [6765, 800])


if __name__ == "__main__":
    unittest.main()
