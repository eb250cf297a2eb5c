"""Reads a CSV file, cleans it, joins it to another table, and pivots it by month."""

import io

import pandas as pd

SCALE = 100

days = (f"2026-{1 + n % 12:02}-{1 + n % 28:02}" for n in range(500))
lines = "".join(f"{day}, Shop {n % 7} ,{n % 90 or ''}\n" for n, day in enumerate(days))
orders = pd.read_csv(io.StringIO("day,shop,items\n" + lines * 4 * SCALE), parse_dates=["day"])
orders["shop"] = orders["shop"].str.strip().str.lower()
prices = pd.DataFrame({"shop": [f"shop {n}" for n in range(7)], "price": range(1, 8)})
joined = orders.dropna().merge(prices, on="shop").sort_values(["day", "shop"])
joined["total"] = joined["items"] * joined["price"]
months = joined["day"].dt.month
print(joined.pivot_table("total", index="shop", columns=months, aggfunc="sum").iloc[0].tolist())
