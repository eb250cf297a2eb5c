"""Writes records as JSON lines and as one indented document, and reads both back."""

import json

SCALE = 100

count = 120 * SCALE
orders = [
    {
        "id": number,
        "customer": {"name": f"Customer {number % 311}", "city": "Zürich", "vip": number % 7 == 0},
        "items": [{"sku": f"A-{item}", "price": item * 1.25} for item in range(number % 5)],
        "note": None,
    }
    for number in range(count)
]
lines = [json.dumps(order) for order in orders]
total = sum(item["price"] for line in lines for item in json.loads(line)["items"])
document = json.dumps(orders, indent=2, sort_keys=True)
print(total, len(document), json.loads(document) == orders)
