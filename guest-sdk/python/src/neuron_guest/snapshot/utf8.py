"""The objects with which the linker's shortcuts open a file of UTF-8 without running Python code.

`link/shortcuts/utf8.rs` in the toolchain has the layout.
"""

import codecs
import struct

from ..native import marked_record

_CODEC = codecs.lookup("utf-8")
# A loop's variable still holds one file while the next is being opened, so it takes two decoders.
_OBJECTS = (_CODEC, "buffer", b"", _CODEC.incrementaldecoder(), _CODEC.incrementaldecoder())

_FIRST_OBJECT = 16
_ADDRESSES = struct.Struct(f"<{len(_OBJECTS)}I")
_record = marked_record(b" utf8 ", _FIRST_OBJECT + _ADDRESSES.size)
_ADDRESSES.pack_into(_record, _FIRST_OBJECT, *map(id, _OBJECTS))
