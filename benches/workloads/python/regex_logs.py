"""Parses and masks the lines of a web server's log."""

import re
from collections import Counter

SCALE = 100

LINE = re.compile(
    r'(?P<address>\d+\.\d+\.\d+\.\d+) - (\w+) \[([^\]]+)\] "(?P<method>[A-Z]+) (?P<path>\S+)[^"]*"'
    r" (?P<status>\d{3}) (?P<size>\d+)"
)
lines = [
    f"10.{n % 250}.{n % 13}.{n % 97} - user{n % 50} [04/May/2026:08:{n % 60:02}:11 +0000] "
    f'"{("GET", "POST", "PUT")[n % 3]} /api/v1/items/{n}?to=u{n}@example.org HTTP/1.1" '
    f"{(200, 200, 404, 500)[n % 4]} {n * 7 % 9000}"
    for n in range(150 * SCALE)
]
sizes = Counter()
for line in lines:
    found = LINE.match(line)
    sizes[found["method"], found["status"]] += int(found["size"])
text = "\n".join(lines)
masked = re.sub(r"[\w.]+@[\w.]+\.\w+", "<address>", text)
print(sizes.most_common(2), len(masked), len(re.findall(r"\b\d{3,}\b", text)))
