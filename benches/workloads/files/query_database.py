"""Totals the rows of an SQLite file by group."""

import os
import sqlite3

FOLDER = "."

database = sqlite3.connect(os.path.join(FOLDER, "sales.db"))
print(database.execute("SELECT region, sum(cents) FROM sales GROUP BY 1 ORDER BY 1").fetchall())
database.close()
