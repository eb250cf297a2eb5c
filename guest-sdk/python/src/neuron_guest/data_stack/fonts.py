"""Gives Pillow the TrueType fonts that it was built without, through matplotlib's FreeType."""

import importlib
import io
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .. import stdlib
from ..patching import add_module, replace

# These stand for the system's fonts, which Pillow finds by their file names.
_FONTS = Path(stdlib.DIRECTORY, "matplotlib/mpl-data/fonts/ttf")
# FreeType counts in 64ths of a pixel, and a point is a pixel at this resolution.
_UNIT, _DPI = 64, 72


class _Glyph(NamedTuple):
    """A bitmap, and its top left corner: right of the line's start, and below its baseline."""

    left: int
    top: int
    bitmap: Any


class _Font:
    """As `PIL._imagingft.Font`, for text that runs from left to right."""

    def __init__(
        self,
        filename: str | bytes,
        size: float,
        index: int = 0,
        encoding: str = "",
        font_bytes: bytes = b"",
        layout_engine: int = 0,
    ) -> None:
        self._freetype: Any = importlib.import_module("matplotlib.ft2font")
        file = io.BytesIO(font_bytes or _read(Path(os.fsdecode(filename))))
        try:
            face = self._face = self._freetype.FT2Font(file, face_index=index)
        except RuntimeError:
            raise OSError("unknown file format") from None
        face.set_size(size, _DPI)
        scale = size / face.units_per_EM
        self.family, self.style, self.glyphs = face.family_name, face.style_name, face.num_glyphs
        self.ascent = math.ceil(face.ascender * scale)
        self.descent = math.ceil(-face.descender * scale)
        self.height = round(face.height * scale)
        self.x_ppem = self.y_ppem = round(size)

    def getlength(self, text: str | bytes, *options: object) -> int:
        return self._lay_out(text)[1]

    def getsize(self, text: str | bytes, *options: Any) -> tuple[tuple[int, int], tuple[int, int]]:
        size, corner, _ = self._measure(*self._lay_out(text), anchor=options[4])
        return size, corner

    def render(
        self, text: str | bytes, fill: Callable[[int, int], Any], mode: str, *options: Any
    ) -> tuple[Any, tuple[int, int]]:
        pillow = sys.modules["PIL.Image"]
        stroke, anchor = math.ceil(options[3]), options[5]
        glyphs, length = self._lay_out(text)
        (width, height), (x, y), (left, top) = self._measure(glyphs, length, anchor)
        mask = pillow.Image()._new(fill(width + 2 * stroke, height + 2 * stroke))
        ink = 255 if mask.mode == "L" else tuple((options[6] % 2**32).to_bytes(4, "little"))
        around = range(-stroke, stroke + 1)
        shifts = [(dx, dy) for dx in around for dy in around if math.hypot(dx, dy) < stroke + 0.5]
        for glyph in glyphs:
            bitmap = pillow.fromarray(glyph.bitmap)
            if mode == "1":
                bitmap = bitmap.point(lambda level: 255 * (level >= 128))
            for dx, dy in shifts:
                corner = glyph.left - left + stroke + dx, glyph.top - top + stroke + dy
                mask.paste(ink, corner, bitmap)
        return mask.im, (x - stroke, y - stroke)

    def _lay_out(self, text: str | bytes) -> tuple[list[_Glyph], int]:
        """The glyphs that show, and the line's length in FreeType's units."""
        face, freetype = self._face, self._freetype
        glyphs, pen, previous = [], 0, 0
        for letter in text.decode("latin-1") if isinstance(text, bytes) else text:
            index = face.get_char_index(ord(letter))
            if previous and index:
                pen += face.get_kerning(previous, index, freetype.Kerning.DEFAULT)
            flags = freetype.LoadFlags.DEFAULT
            drawn = face._render_glyph(index, flags, freetype.RenderMode.NORMAL)
            if drawn.buffer.size:
                glyphs.append(_Glyph(round(pen / _UNIT) + drawn.left, -drawn.top, drawn.buffer))
            pen, previous = pen + face.load_glyph(index, flags).horiAdvance, index
        face.clear()
        return glyphs, pen

    def _measure(self, glyphs: list[_Glyph], length: int, anchor: str | None) -> Any:
        """The size of the text's box, and its corner from the anchor and from the line's start."""
        end = round(length / _UNIT)
        left = min([0, *(it.left for it in glyphs)])
        right = max([end, *(it.left + it.bitmap.shape[1] for it in glyphs)])
        top = min([0, *(it.top for it in glyphs)])
        bottom = max([0, *(it.top + it.bitmap.shape[0] for it in glyphs)])
        middle = -((self.ascent - self.descent + 1) // 2)
        across = {"l": 0, "m": round(length / 2 / _UNIT), "r": end}
        down = {"a": -self.ascent, "t": top, "m": middle, "s": 0, "b": bottom, "d": self.descent}
        try:
            horizontal, vertical = tuple(anchor or "la")
            corner = left - across[horizontal], top - down[vertical]
        except KeyError, ValueError:
            raise ValueError(f"bad anchor specified: {anchor}") from None
        return (right - left, bottom - top), corner if length else (0, 0), (left, top)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        if (known := _FONTS / f"{path.name.removesuffix('.ttf')}.ttf").exists():
            return known.read_bytes()
        raise


@contextmanager
def fit_pillow(image_font: Any) -> Iterator[None]:
    """Adds the module that `PIL.ImageFont` imports."""
    core = add_module("PIL._imagingft")
    replace(core, getfont=_Font, Font=_Font, freetype2_version="2.14.3")
    replace(core, HAVE_RAQM=False, HAVE_FRIBIDI=False, HAVE_HARFBUZZ=False)
    replace(sys.modules["PIL"], _imagingft=core)
    yield
