"""Compares two versions of a source file, and finds near matches for misspelt names."""

import difflib

SCALE = 100

changed = 0
for version in range(SCALE):
    old = [f"value_{n} = compute({n % 17}, {version})" for n in range(150)]
    new = [line.replace("compute", "derive") if n % 11 == 0 else line for n, line in enumerate(old)]
    changed += sum(line[0] == "+" for line in difflib.unified_diff(old, new[3:]))
names = [f"{verb}_{noun}" for verb in ("read", "write", "list") for noun in ("file", "user", "key")]
matches = [difflib.get_close_matches(f"raed_fiel{n}", names, 1) for n in range(8 * SCALE)]
print(changed, matches[0], sum(map(len, matches)))
