"""From a file's bytes to its code, with what Python's own compiler objects to as findings."""

import ast
import codecs
import importlib.util
import io
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType

from ..boundary import printable
from .findings import Source

_ENCODING_HINT = "save the file as UTF-8"
_ASCII = bytes(range(128))


def parse(name: str, data: bytes, *, is_text: bool = False, any_encoding: bool = False) -> Source:
    """A file that cannot be parsed has an empty tree, and its `syntax_error`."""
    source = Source(name)
    with reporting(source):
        source.text = _decode(data, is_text, any_encoding)
        source.tree = ast.parse(source.text, name)
    return source


def compiled(source: Source, flags: int = 0) -> CodeType:
    """The file's code. If it has a syntax error, code that raises it."""
    if source.syntax_error is None:
        with reporting(source):
            return compile(source.tree, source.name, "exec", flags, dont_inherit=True)  # type: ignore[no-any-return]
    error = source.syntax_error
    assert error is not None
    line = error.lineno or 1
    text = error.text or "".join(source.text.split("\n")[line - 1 : line]) or None
    place = (source.name, line, error.offset, text, error.end_lineno, error.end_offset)
    statement = ast.parse(f"raise {type(error).__name__}({error.msg!r}, {place!r})")
    return compile(ast.increment_lineno(statement, line - 1), source.name, "exec")


def _decode(data: bytes, is_text: bool, any_encoding: bool) -> str:
    """As Python reads a source file, and also UTF-16, which Windows shells write."""
    if is_text or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-8-sig" if is_text else "utf-16")
        return text.replace("\r\n", "\n").replace("\r", "\n")
    if not any_encoding:
        encoding = codecs.lookup(tokenize.detect_encoding(io.BytesIO(data).readline)[0]).name
        if encoding not in ("utf-8", "utf-8-sig") and not _extends_ascii(encoding):
            raise LookupError(f"the encoding `{encoding}` could hide code from its reader")
    return importlib.util.decode_source(data)


def _extends_ascii(encoding: str) -> bool:
    """Whether each byte is one character, and the ASCII ones are exactly ASCII's own bytes.

    In any other encoding, a quote or a line's end is not where an approver is shown it.
    """
    try:
        if _ASCII.decode(encoding) != _ASCII.decode():
            return False
        decoder = codecs.getincrementaldecoder(encoding)
        # A byte that starts a longer sequence gives no character yet.
        characters = [decoder("replace").decode(bytes([byte])) for byte in range(256)]
    except UnicodeError:
        return False
    return all(len(it) == 1 for it in characters) and not any(map(str.isascii, characters[128:]))


@contextmanager
def reporting(source: Source) -> Iterator[None]:
    """Turns what Python's own compiler raises or warns of into findings."""

    def refuse(line: int | None, message: str, hint: str) -> None:
        source.error(line or 1, printable(message), printable(hint))
        if source.syntax_error is None:
            place = (source.name, line, None, None)
            source.syntax_error = SyntaxError(f"{message}; {hint}", place)

    with warnings.catch_warnings(record=True, action="always", category=SyntaxWarning) as caught:
        try:
            yield
        except SyntaxError as error:
            if "encoding" in error.msg and error.lineno is None:
                refuse(1, error.msg, _ENCODING_HINT)
            else:
                source.syntax_error = error
                near = (error.text or "").strip()[:200]
                hint = f"correct `{near}`" if near else "correct that line"
                refuse(error.lineno, f"syntax error: {error.msg}", hint)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            refuse(line, f"the text is not valid {error.encoding}", _ENCODING_HINT)
        except (LookupError, UnicodeError) as error:
            refuse(1, f"cannot decode the file: {error}", _ENCODING_HINT)
        except RecursionError, MemoryError:
            refuse(1, "an expression is nested too deeply", "split it into several statements")
    for warning in caught:
        if warning.category is SyntaxWarning:
            source.warning(warning.lineno, printable(str(warning.message)), "correct that line")
