"""Threads for an interpreter that has one stack.

A thread runs as a generator, which yields when the thread has to wait. `bytecode` makes such a
generator of an ordinary function, `calls` chooses the functions, `scheduler` takes turns between
the threads, and `primitives` presents all that to `threading` as the module `_thread`.
"""
