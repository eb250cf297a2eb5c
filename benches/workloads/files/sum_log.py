"""Sums a field of a JSON lines file."""

import json
import os

FOLDER = "."

with open(os.path.join(FOLDER, "log.jsonl"), encoding="utf-8") as log:
    print(sum(json.loads(line)["value"] for line in log))
