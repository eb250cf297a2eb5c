// Parses the lines of a log, and sorts its requests by size.
const SCALE = 100;

const LINE = /^(\d+\.\d+\.\d+\.\d+) "(?<method>[A-Z]+) (?<path>\S+)" (?<size>\d+)$/;
const lines = Array.from(
  { length: 200 * SCALE },
  (_, n) => `10.0.${n % 13}.${n % 97} "${n % 3 ? "GET" : "PUT"} /items/${n}" ${(n * 7) % 9000}`,
);
const requests = lines.map((line) => LINE.exec(line).groups).filter((it) => it.method === "GET");
requests.sort((one, other) => other.size - one.size);
console.log(requests[0].path, lines.join("\n").replace(/\d+\.\d+ /g, "x ").length);
