// Writes records as JSON lines, reads them back, and totals them by group.
const SCALE = 100;

const orders = Array.from({ length: 200 * SCALE }, (_, id) => ({
  id,
  customer: { name: `Customer ${id % 311}`, vip: id % 7 === 0 },
  items: Array.from({ length: id % 5 }, (_, item) => ({ sku: `A-${item}`, price: item * 1.25 })),
}));
const totals = new Map();
for (const line of orders.map((order) => JSON.stringify(order))) {
  const { customer, items } = JSON.parse(line);
  const total = items.reduce((sum, item) => sum + item.price, 0);
  totals.set(customer.name, (totals.get(customer.name) ?? 0) + total);
}
console.log(totals.size, Math.max(...totals.values()));
