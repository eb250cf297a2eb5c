import { readFile, writeFile, mkdir } from "node:fs/promises";
import path from "node:path";

await mkdir("data/out", { recursive: true });
await writeFile("data/sales.csv", 'region,product,units,price\nÖsterreich,"Bolt, M6",1200,1.005\nnorth,Nut,30,12.5\nNorth,Gear,7,1999.99\nasia,Nut,410,12.5\n');

const parse = (line) => [...line.matchAll(/(?:^|,)(?:"([^"]*)"|([^,]*))/g)].map((m) => m[1] ?? m[2]);
const [header, ...rows] = (await readFile("data/sales.csv", "utf8")).trim().split(/\r?\n/).map(parse);
const sales = rows.map((row) => Object.fromEntries(header.map((name, i) => [name, row[i]])));
const totals = new Map();
for (const { region, units, price } of sales) totals.set(region, (totals.get(region) ?? 0) + units * price);

for (const [region, total] of [...totals].sort(([a], [b]) => a.localeCompare(b))) {
  console.log(region.padEnd(12), total.toLocaleString(), total.toLocaleString("en-US", { style: "currency", currency: "USD" }));
}
console.log((0.256).toLocaleString("en-US", { style: "percent" }), (1e21).toLocaleString(), (1.005).toLocaleString(undefined, { maximumFractionDigits: 2 }));
console.log(["a10", "a9", "B1", "_x", "é", "e", "Z", "a-b", "ab"].sort((a, b) => a.localeCompare(b, undefined, { numeric: true })));
const target = path.join("data", "out", "totals.json");
await writeFile(target, JSON.stringify(Object.fromEntries(totals), null, 2));
console.log(path.parse(target), JSON.parse(await readFile(target, "utf-8")), totals);
console.log(import.meta.url === `file://${process.argv[1]}`);
