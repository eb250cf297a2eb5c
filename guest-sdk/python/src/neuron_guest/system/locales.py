"""`locale.setlocale` on a system that has only the C locales. wasi-libc accepts any name."""

import locale
import os
import sys

from ..patching import replace, replace_builtins

_AVAILABLE = {"C": "C", "POSIX": "C", "C.UTF-8": "C.UTF-8", "C.utf8": "C.utf8"}
_NAMES = ("LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES")
_CATEGORIES = {getattr(locale, name): name for name in _NAMES}

_current = dict.fromkeys(_NAMES, "C") | {"LC_CTYPE": "C.UTF-8"}


def setlocale(category: int, name: str | None = None, /) -> str:
    """As `_locale.setlocale`. The C locales differ in nothing that Python uses."""
    if category != locale.LC_ALL and category not in _CATEGORIES:
        raise locale.Error("locale query failed" if name is None else "unsupported locale setting")
    categories = _NAMES if category == locale.LC_ALL else (_CATEGORIES[category],)
    if name is not None:
        wanted = {each: _resolve(each, name) for each in categories}
        if not all(it in _AVAILABLE for it in wanted.values()):
            raise locale.Error("unsupported locale setting")
        _current.update((each, _AVAILABLE[it]) for each, it in wanted.items())
    if len({_current[each] for each in categories}) == 1:
        return _current[categories[0]]
    return ";".join(f"{each}={_current[each]}" for each in categories)


def _resolve(category: str, name: str) -> str:
    if "=" in name:
        return dict(part.partition("=")[::2] for part in name.split(";")).get(category, "")
    variables = (os.environ.get(variable) for variable in ("LC_ALL", category, "LANG"))
    return name or next(filter(None, variables), "C")


def install() -> None:
    """Replaces the function."""
    replace_builtins(sys.modules["_locale"], setlocale=setlocale)
    replace(locale, _setlocale=setlocale)
