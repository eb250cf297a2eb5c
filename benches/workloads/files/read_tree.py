"""Reads every file of a tree."""

import os

FOLDER = "."

total = 0
for folder, _, names in os.walk(os.path.join(FOLDER, "tree")):
    for name in names:
        with open(os.path.join(folder, name), encoding="utf-8") as file:
            total += len(file.read())
print(total)
