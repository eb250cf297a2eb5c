"""The stack's own values as results: arrays and tables as JSON, and figures as images."""

import io
import math
import sys
from base64 import b64encode
from typing import Any

# Above this many pixels a colour image is probably a photograph, which PNG would make huge.
_PHOTO_PIXELS = 250_000


def is_a(value: object, module: str, name: str) -> bool:
    """As `isinstance`, without importing the module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def figure_of(value: object) -> Any:
    """The matplotlib figure that `value` is or belongs to, or None."""
    if is_a(value, "seaborn.axisgrid", "Grid") or is_a(value, "matplotlib.axes", "Axes"):
        value = getattr(value, "figure", None)
    return value if is_a(value, "matplotlib.figure", "Figure") else None


def render(figure: Any, **options: Any) -> bytes:
    """A figure as PNG. It avoids `savefig`, which a test may be counting the calls of."""
    file = io.BytesIO()
    figure.canvas.print_figure(file, format="png", **options)
    return file.getvalue()


def encode(image: Any) -> bytes:
    """A Pillow image as PNG, or as JPEG if it is a photograph."""
    file = io.BytesIO()
    if image.mode not in ("1", "L", "LA", "P", "RGB", "RGBA"):
        image = image.convert("RGB")
    is_photo = image.mode == "RGB" and image.width * image.height > _PHOTO_PIXELS
    image.save(file, "JPEG" if is_photo else "PNG")
    return file.getvalue()


def simpler(value: Any) -> object:
    """One step from a value of the stack towards JSON. Anything else is a `TypeError`."""
    if is_a(value, "numpy", "generic") or is_a(value, "numpy", "ndarray"):
        if value.dtype.kind in "mM":
            return value.astype(str).tolist()
        plain = value.tolist()
        # Python has no type for the widest numbers, which `tolist` leaves as they are.
        if not is_a(plain, "numpy", "generic"):
            return _without_gaps(plain)
    elif is_a(value, "pandas", "DataFrame"):
        return _rows(value)
    elif is_a(value, "pandas", "Series"):
        if not value.index.is_unique or value.index.nlevels > 1:
            return _rows(value.to_frame("value" if value.name is None else value.name))
        return dict(zip(value.index.tolist(), _without_gaps(value.tolist()), strict=True))
    elif is_a(value, "pandas", "Index"):
        return _without_gaps(value.tolist())
    elif is_a(value, "pandas", "Period") or is_a(value, "pandas", "Interval"):
        return str(value)
    elif value is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    elif (figure := figure_of(value)) is not None:
        return _image(render(figure))
    elif is_a(value, "PIL.Image", "Image"):
        return _image(encode(value))
    raise TypeError


def _rows(table: Any) -> list[dict[Any, object]]:
    """One object a row. The index becomes columns, unless it only numbers the rows."""
    if table.index.names != [None] or table.index.dtype.kind not in "iu":
        table = table.reset_index(allow_duplicates=True)
    names = [
        " ".join(str(part) for part in name if part != "") if isinstance(name, tuple) else name
        for name in table.columns
    ]
    if len(set(names)) < len(names):
        raise TypeError
    rows = table.itertuples(index=False, name=None)
    return [dict(zip(names, _without_gaps(list(row)), strict=True)) for row in rows]


def _without_gaps(value: Any) -> Any:
    """A missing value becomes None."""
    if isinstance(value, list):
        return [_without_gaps(item) for item in value]
    is_missing = isinstance(value, float) and math.isnan(value)
    return None if is_missing or is_a(value, "pandas._libs.tslibs.nattype", "NaTType") else value


def _image(data: bytes) -> dict[str, str]:
    mime_type = "image/png" if data.startswith(b"\x89PNG") else "image/jpeg"
    return {"type": "image", "mime_type": mime_type, "data": b64encode(data).decode()}
