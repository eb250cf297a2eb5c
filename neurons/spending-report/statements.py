"""Reads a statement as banks and spreadsheets save one, and refuses what could be misread."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

# By its decimal mark, how a number is written.
NUMBERS = {
    ".": re.compile(r"[-+]?([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d+)?"),
    ",": re.compile(r"[-+]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?"),
}
TOTAL = re.compile(r"\(none\)|total|sum\b", re.IGNORECASE)


def read_statement(path: str, category: str, amount: str, decimal: str | None) -> pd.DataFrame:
    """The two columns, under the names `category` and `amount`."""
    rows = [row for row in find_columns(path, category, amount) if row != ("", "")]
    amounts = read_amounts(path, [cell for _, cell in rows], decimal)
    names = [str(name) or "(none)" for name, _ in rows]
    # A closing row of totals would count everything twice.
    if len(rows) > 1 and amounts[-1] == sum(amounts[:-1]) and TOTAL.match(names[-1]):
        del names[-1], amounts[-1]
    return pd.DataFrame({"category": names, "amount": pd.Series(amounts, dtype=object)})


def find_columns(path: str, category: str, amount: str) -> list[tuple[Any, Any]]:
    """The cells beneath the first row that has both headings. Title rows may come before it."""
    for table in tables_in(Path(path)):
        rows = ([cell.strip() if isinstance(cell, str) else cell for cell in row] for row in table)
        for row in rows:
            headings = [str(cell).casefold() for cell in row]
            if category.casefold() in headings and amount.casefold() in headings:
                left, right = headings.index(category.casefold()), headings.index(amount.casefold())
                body = [cells + [""] * (len(row) - len(cells)) for cells in rows]
                if any(cell != "" for cells in body for cell in cells[len(row) :]):
                    raise ValueError(f"{path}: a row has more cells than there are headings")
                return [(cells[left], cells[right]) for cells in body]
    raise ValueError(f"{path}: no row has the headings {category!r} and {amount!r}")


def tables_in(path: Path) -> Iterator[Any]:
    """Each sheet of a workbook, or a text file as each of the usual delimiters would split it."""
    if path.suffix.lower() == ".xlsx":
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False)
        yield from (sheet.to_numpy() for sheet in sheets.values())
        return
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        # This is what Excel saves as plain "CSV" in western Europe and the Americas.
        text = data.decode("cp1252")
    for delimiter in ",;\t":
        yield csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def read_amounts(path: str, cells: list[Any], decimal: str | None) -> list[Decimal]:
    """The one reading that fits every cell."""
    readings = {
        mark: [read_amount(cell, mark) for cell in cells] for mark in decimal or NUMBERS.keys()
    }
    whole = {tuple(reading) for reading in readings.values() if None not in reading}
    if len(whole) > 1:
        raise ValueError(f"{path}: its amounts could have a decimal point or comma; give `decimal`")
    if not whole:
        best = min(readings.values(), key=lambda reading: reading.count(None))
        raise ValueError(f"{path}: {cells[best.index(None)]!r} is not an amount")
    return [amount for amount in whole.pop() if amount is not None]


def read_amount(cell: Any, mark: str) -> Decimal | None:
    if type(cell) in (int, float):
        return Decimal(str(cell))
    text = re.sub(r"[\s'€$£]", "", str(cell)).replace("\N{MINUS SIGN}", "-")
    if not NUMBERS[mark].fullmatch(text):
        return None
    return Decimal(text.replace("," if mark == "." else ".", "").replace(mark, "."))
