"""Finds the largest files of a tree."""

from pathlib import Path

FOLDER = "."

sizes = [(path.stat().st_size, path.name) for path in Path(FOLDER, "tree").rglob("*.txt")]
print(len(sizes), sorted(sizes)[-3:])
