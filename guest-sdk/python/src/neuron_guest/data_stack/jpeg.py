"""Gives Pillow the JPEG codec that it was built without. The host does the coding."""

import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from componentize_py_types import Err
from wit_world.imports import jpeg as host

from ..system.errors import unwrap

_LARGEST_FILE_BYTES = 31 << 20
_STRIP_BYTES = 1 << 20
_LONGEST_SIDE = 65500
_DEFAULT_QUALITY = 75
# By Pillow's number for it, how many pixels across and down share their colour.
_SUBSAMPLINGS = {0: (1, 1), 1: (2, 1), 2: (2, 2)}

_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
_EXIF, _COMMENT = b"\xff\xe1", b"\xff\xfe"
# A file begins with a JFIF segment. These are where its density lies, and where it ends.
_DENSITY, _END_OF_JFIF = slice(13, 18), 20


class _Codec:
    """What Pillow's `ImageFile` expects of a codec that reads or writes the file itself."""

    pulls_fd = pushes_fd = True

    def __init__(self, mode: str, raw_mode: str, *options: Any) -> None:
        self._mode, self._raw_mode, self._options = mode, raw_mode, options

    def setimage(self, image: Any, extents: Any = None) -> None:
        self._image = sys.modules["PIL.Image"].Image()._new(image)

    def setfd(self, file: Any) -> None:
        self._file = file

    def cleanup(self) -> None:
        vars(self).clear()


class _Decoder(_Codec):
    def decode(self, unused: bytes) -> tuple[int, int]:
        data = self._file.read(_LARGEST_FILE_BYTES + 1)
        if (end := _end_of(data)) is not None:
            data = data[:end]
        elif len(data) > _LARGEST_FILE_BYTES:
            raise OSError(f"the sandbox reads JPEG files of up to {_LARGEST_FILE_BYTES >> 20} MiB")
        elif not sys.modules["PIL.ImageFile"].LOAD_TRUNCATED_IMAGES:
            raise OSError("image file is truncated")
        # `draft` adds the scale to the options.
        scale = self._options[1] if len(self._options) > 1 else 1
        try:
            pixels = host.decode(data, self._mode, scale)
        except Err as failed:
            raise OSError(f"broken data stream when reading image file: {unwrap(failed)}") from None
        self._image.frombytes(pixels, "raw", self._raw_mode)
        return -1, 0


def _end_of(data: bytes) -> int | None:
    """Where the picture ends. A segment before its first scan may hold a whole thumbnail."""
    at = 2
    while (at := data.find(b"\xff", at)) >= 0 and not data.startswith(_START_OF_SCAN, at):
        has_length = data[at + 1 : at + 2] not in (b"\x00", b"\xff", b"\xd8")
        at += 2 + int.from_bytes(data[at + 2 : at + 4]) if has_length else 1
    end = data.find(_END_OF_IMAGE, at) if at >= 0 else -1
    return end + 2 if end >= 0 else None


class _Encoder(_Codec):
    def encode_to_pyfd(self) -> tuple[int, int]:
        quality, progressive, _, optimize, keeps_rgb, stream_type, dpi, *rest = self._options
        subsampling, restart_blocks, restart_rows, tables, comment, extra, exif = rest
        if keeps_rgb or stream_type or restart_blocks or restart_rows:
            raise OSError("the sandbox's JPEG has no `keep_rgb`, `streamtype` or restart markers")
        if max(self._image.size) > _LONGEST_SIDE:
            raise OSError(f"a side of a JPEG image has at most {_LONGEST_SIDE} pixels")
        mode = {"1": "L", "RGBX": "RGB"}.get(self._mode, self._mode)
        sampling = _SUBSAMPLINGS.get(subsampling, (1, 1) if mode == "CMYK" else (2, 2))
        settings = (
            _DEFAULT_QUALITY if quality == -1 else min(max(quality, 1), 100),
            (1, 1) if mode == "L" else sampling,
            progressive,
            optimize,
            [_scaled(table, quality) for table in tables or ()],
        )
        try:
            with self._pixels(mode) as pixels:
                data = bytearray(pixels.encode(mode, self._image.size, settings))
        except Err as failed:
            raise OSError(f"cannot write the JPEG file: {unwrap(failed)}") from None

        if all(dpi):
            data[_DENSITY] = struct.pack(">BHH", 1, *dpi)
        segments = _segment(_EXIF, exif), extra or b"", _segment(_COMMENT, comment)
        data[_END_OF_JFIF:_END_OF_JFIF] = b"".join(segments)
        self._file.write(data)
        return len(data), 1

    def _pixels(self, mode: str) -> Any:
        pixels, (width, height) = host.new_pixels(), self._image.size
        rows = _STRIP_BYTES // (4 * width)
        for top in range(0, height, rows):
            strip = self._image.crop((0, top, width, min(top + rows, height)))
            pixels.add(strip.tobytes("raw", mode))
        return pixels


def _scaled(table: list[int], quality: int) -> list[int]:
    """As libjpeg, which takes a table as it is unless a quality comes with it."""
    percent = (
        100 if quality == -1 else 5000 // max(quality, 1) if quality < 50 else 200 - 2 * quality
    )
    return [min(max((value * percent + 50) // 100, 1), 255) for value in table]


def _segment(marker: bytes, content: bytes | str | None) -> bytes:
    data = content.encode() if isinstance(content, str) else content
    return marker + (len(data) + 2).to_bytes(2) + data if data else b""


@contextmanager
def fit_pillow(image: Any) -> Iterator[None]:
    """Adds the codec where Pillow's plugins and `PIL.features` look for it."""
    yield
    vars(image.core).update(jpeg_decoder=_Decoder, jpeg_encoder=_Encoder, jpeglib_version="6.2")
