from typing import Literal

import matplotlib.pyplot as plt
import pandas as pd
from statements import read_statement


def run(
    paths: list[str],
    category: str = "category",
    amount: str = "amount",
    decimal: Literal[".", ","] | None = None,
) -> dict[str, object]:
    """Totals the spending in CSV and xlsx files by category, and draws a bar chart of it.

    Args:
        paths: The files.
        category: The heading of the column to group by.
        amount: The heading of the column to add up.
        decimal: The decimal mark, needed only for a file in which `1,250` could mean either.
    """
    spending = pd.concat(read_statement(path, category, amount, decimal) for path in paths)
    totals = spending.groupby("category")["amount"].sum().astype(float).sort_values()

    chart, axes = plt.subplots(layout="constrained")
    # matplotlib would take the text between two dollar signs for a formula.
    axes.barh([name.replace("$", r"\$") for name in totals.index], totals)
    axes.set(title="Spending by category", xlabel=amount)
    return {"total": float(spending["amount"].sum()), "by_category": totals[::-1], "chart": chart}
