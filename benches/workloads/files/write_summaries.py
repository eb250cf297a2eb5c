"""Writes a summary file for every tenth file of a tree."""

from pathlib import Path

FOLDER = "."

summaries = Path(FOLDER, "summaries")
summaries.mkdir()
for note in sorted(Path(FOLDER, "tree").glob("*/*0.txt")):
    (summaries / note.name).write_text(f"{len(note.read_text().splitlines())} lines\n")
print(sum(len(summary.read_text()) for summary in summaries.iterdir()))
