"""Importing this starts the guest runtime in the data stack's image. The first export call does.

It does for this interpreter what componentize-py and the linker do for the small one.
"""

from . import file_names  # noqa: F401, I001 (it must see every import)

import functools
import importlib
import io
import json
import site
import struct
import sys
import traceback
from pathlib import Path
from typing import Any

from .. import native
from .bindings import Bindings, Err

# The handler, the result, the export's number and its arguments (`data_stack/glue.rs`).
_EXPORT_CALL = struct.Struct("<4x4xQ16Q")
_RESULT = 4

_description = json.loads(Path(__file__).with_name("description.json").read_bytes())
_bindings = Bindings(_description)


def _call_world(export: str, *values: object) -> object:
    try:
        return getattr(_world(), export)(*values)
    except Err:
        raise
    except Exception:
        # A trap would lose the traceback when no call is there to keep what was printed.
        types = sys.modules["wit_world.imports.types"]
        message = f"the data stack's interpreter failed:\n{traceback.format_exc()}"
        raise Err(types.Failure(types.FailureKind.NEURON, message, None, None)) from None


@functools.cache
def _world() -> Any:
    sys.executable = ""
    # The image made these fit an interactive session, and flushes only when a turn of that ends.
    site.setquit()
    for number, name in enumerate(("stdout", "stderr"), 1):
        raw = io.FileIO(number, "w", closefd=False)
        raw.name = f"<{name}>"
        stream = io.TextIOWrapper(raw, "utf-8", write_through=True)
        vars(stream)["mode"] = "w"
        vars(sys).update({name: stream, f"__{name}__": stream})

    importlib.import_module("neuron_guest.foundation")
    # The runtime forgets `sys.path` once it is loaded, so these come first.
    packages = importlib.import_module("neuron_guest.data_stack.packages")
    world = importlib.import_module("interpreter").WitWorld()
    packages.install(_description["modules"])
    for hook in native.hooks:
        hook.move_to(_description["hooks"][hook.function])
    sys.modules["neuron_guest.snapshot.start"].pause()
    return world


def _handle_export_call() -> None:
    call = _description["export_call"]
    number, *words = _EXPORT_CALL.unpack(native.memory(call, _EXPORT_CALL.size))
    result = _bindings.call_export(_call_world, number, iter(words))
    native.write_word(call + _RESULT, native.as_signed(result))


native.write_word(_description["export_call"], id(_handle_export_call))
