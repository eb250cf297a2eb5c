"""Has the host compress the pixels of a PNG file. Pillow still writes everything else in it."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wit_world.imports import png as host

_MODES = ("L", "LA", "RGB", "RGBA")
# Pillow's `optimize`, `compress_level`, `compress_type` and `dictionary`.
_DEFAULT_SETTINGS = (False, -1, -1, b"")
# The host refuses a wider picture.
_MAX_WIDTH = 8192
_STRIP_BYTES = 256 << 10
# A chunk is its length, its type, its data and a checksum.
_FIELD_BYTES = 4


@contextmanager
def fit_pillow(image_file: Any) -> Iterator[None]:
    """Other modes and settings are rare, and stay with Pillow's own encoder."""
    yield
    save = image_file._save

    @functools.wraps(save)
    def _save(im: Any, fp: Any, tile: list[Any], bufsize: int = 0) -> None:
        if len(tile) == 1 and _is_ordinary_png(im, *tile[0]):
            _compress(im, fp)
        else:
            save(im, fp, tile, bufsize)

    image_file._save = _save


def _is_ordinary_png(image: Any, codec: str, extents: Any, offset: int, raw_mode: Any) -> bool:
    return (
        (codec, offset, raw_mode) == ("zip", 0, image.mode)
        and image.mode in _MODES
        and getattr(image, "encoderconfig", None) == _DEFAULT_SETTINGS
        and extents in (None, (0, 0, *image.size))
        and 0 < image.width <= _MAX_WIDTH
        and image.height > 0
    )


def _compress(image: Any, file: Any) -> None:
    image.load()
    (width, height), channels = image.size, len(image.mode)
    rows = _STRIP_BYTES // (width * channels)
    with host.new_encoder(width, height, channels) as encoder:
        for top in range(0, height, rows):
            # The core's `crop`, because the public one may take a strip for a decompression bomb.
            strip = image._new(image.im.crop((0, top, width, min(top + rows, height))))
            for data in _image_data_in(encoder.add(strip.tobytes())):
                file.write(data)


def _image_data_in(chunks: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(chunks):
        kind, start = at + _FIELD_BYTES, at + 2 * _FIELD_BYTES
        end = start + int.from_bytes(chunks[at:kind])
        if chunks[kind:start] == b"IDAT":
            yield chunks[start:end]
        at = end + _FIELD_BYTES
