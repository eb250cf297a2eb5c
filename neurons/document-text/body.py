# /// script
# dependencies = ["pypdf>=6", "python-docx>=1.1"]
# ///
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from docx.table import Table
from pypdf import PdfReader


def run(path: str) -> dict[str, str]:
    """Gives the text of a PDF or a Word document.

    Args:
        path: A `.pdf` or `.docx` file.
    """
    match Path(path).suffix.lower():
        case ".pdf":
            text = "\n\n".join(page.extract_text().strip() for page in PdfReader(path).pages)
            if not text.strip():
                raise ValueError(f"{path} holds no text; it may be a scan")
        case ".docx":
            text = "\n".join(lines_of(docx.Document(path)))
        case _:
            raise ValueError(f"{path} is neither a .pdf nor a .docx file")
    return {"text": text}


def lines_of(part: Any) -> Iterator[str]:
    """The paragraphs and the rows of tables, in the order in which they are read."""
    for block in part.iter_inner_content():
        if isinstance(block, Table):
            for row in block.rows:
                yield "\t".join(" ".join(lines_of(cell)) for cell in row.cells)
        else:
            yield block.text
