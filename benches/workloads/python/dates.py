"""Formats and parses timestamps, and totals money by week."""

from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal

SCALE = 100

start = datetime(2026, 1, 1, 8, 30)
moments = [start + timedelta(minutes=97 * n) for n in range(100 * SCALE)]
weeks = defaultdict(Decimal)
for moment in moments:
    parsed = datetime.strptime(moment.strftime("%d/%m/%Y %H:%M"), "%d/%m/%Y %H:%M")
    due = datetime.fromisoformat(parsed.isoformat()) + timedelta(days=30)
    weeks[due.isocalendar()[:2]] += Decimal((due - start).days % 90) / 4
print(len(weeks), max(weeks.values()))
