"""What CPython finds on Linux, given to the CPython that was built for WASI.

Programs patch `os` and `time` in their tests, so these modules keep their own references to the
functions that they call.
"""
