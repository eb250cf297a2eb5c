"""Importing this gives the image's code the file names that its modules have here.

The bytecode names the directory of the image's own host. Libraries compare that name with
`__file__`, and so does the runtime, to tell a library's frames from the program's.
"""

import _imp
import gc
from importlib.machinery import SourcelessFileLoader
from types import CodeType, FunctionType
from typing import Any, cast

_THEN, _NOW = "/usr/local/lib/python315.zip/", "/dev/lib/python/"
_get_code = SourcelessFileLoader.get_code


def _rename(code: CodeType) -> CodeType:
    if code.co_filename.startswith(_THEN):
        cast(Any, _imp)._fix_co_filename(code, _NOW + code.co_filename.removeprefix(_THEN))
    return code


cast(Any, SourcelessFileLoader).get_code = lambda *args: _rename(cast(CodeType, _get_code(*args)))
gc.unfreeze()
for _each in gc.get_objects():
    if type(_each) is FunctionType:
        _rename(_each.__code__)
