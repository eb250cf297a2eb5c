"""Counts the words of a text, then wraps it and formats a table."""

import string
import textwrap
from collections import Counter

SCALE = 100

SYLLABLES = ["ka", "lo", "mi", "tren", "su", "dor", "el", "pha", "ri", "on", "vé"]
words = [
    "".join(SYLLABLES[n * step % 13 % 11] for step in range(1, 2 + n % 4)) + ",. "[n % 3].strip()
    for n in range(500 * SCALE)
]
text = " ".join(word.title() if n % 9 == 0 else word for n, word in enumerate(words))
counts = Counter(word.strip(string.punctuation).lower() for word in text.split())
lines = textwrap.wrap(text, 72)
table = [f"{n:>6} | {line.replace('ka', 'KA').ljust(72)} |" for n, line in enumerate(lines)]
print(counts.most_common(2), sum(line.count("KA") for line in table if not line.endswith(" ")))
