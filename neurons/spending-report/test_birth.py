from pathlib import Path

import pandas as pd

from body import run


def test_adds_up_a_bank_export_and_a_workbook():
    export = "My bank\r\n\r\nCategory;Amount\r\nCafé;3,50\r\nRent;1.200,00 €\r\nTotal;1.203,50\r\n"
    Path("bank.csv").write_bytes(export.encode("cp1252"))
    cash = pd.DataFrame({"Category": ["Café", "Books"], "Amount": [2.25, 18]})
    cash.to_excel("cash.xlsx", startrow=2, index=False)

    report = run(paths=["bank.csv", "cash.xlsx"])
    assert report["total"] == 1223.75
    assert dict(report["by_category"]) == {"Rent": 1200, "Books": 18, "Café": 5.75}
