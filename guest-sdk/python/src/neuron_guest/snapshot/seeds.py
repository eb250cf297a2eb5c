"""`random.seed` of a float, which CPython takes from the float's 64-bit hash."""

import functools
import math
import random
from typing import Any

from ..patching import replace

_MODULUS = 2**61 - 1
_standard_seed = random.Random.seed


@functools.wraps(_standard_seed)
def _seed(self: random.Random, a: Any = None, version: int = 2) -> None:
    if isinstance(a, float) and math.isfinite(a):
        numerator, denominator = abs(a).as_integer_ratio()
        size = numerator * pow(denominator, -1, _MODULUS) % _MODULUS
        # A hash is never -1.
        a = (size if a >= 0 else -2 if size == 1 else -size) % 2**64
    _standard_seed(self, a, version)


def install() -> None:
    """Replaces the method. The module's own function is bound to it as each call starts."""
    replace(random.Random, seed=_seed)
