"""Totals a table by group."""

import pandas as pd

SCALE = 100

regions = ["north", "south", "east"] * 20 * SCALE**2
sales = pd.DataFrame({"region": regions, "cents": range(len(regions))})
print(sales.groupby("region")["cents"].sum().to_dict())
