"""Writes a CSV table, reads it as dictionaries, and totals it by group."""

import csv
import io
from collections import defaultdict

SCALE = 100

table = io.StringIO()
writer = csv.writer(table)
writer.writerow(["order", "region", "product", "quantity", "price"])
for n in range(300 * SCALE):
    writer.writerow([n, f"region {n % 9}", f'Bolt, {n % 40}" long', n % 12, n % 500 / 4])

table.seek(0)
totals = defaultdict(float)
for row in csv.DictReader(table):
    totals[row["region"], row["product"].upper()] += int(row["quantity"]) * float(row["price"])
print(len(totals), max(totals.items(), key=lambda item: item[1]))
