import fs from "node:fs";
import readline from "node:readline";
import { Readable, Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import zlib from "node:zlib";

function* lines() {
  for (let i = 0; i < 600; i++) yield `2024-03-${String(1 + (i % 28)).padStart(2, "0")} ${["INFO", "WARN", "ERROR"][(i * i) % 3]} café #${i}\r\n`;
}
await pipeline(Readable.from(lines()), zlib.createGzip(), fs.createWriteStream("app.log.gz"));
const shout = new Transform({ transform: (chunk, _, done) => done(null, chunk) });
await pipeline(fs.createReadStream("app.log.gz"), zlib.createGunzip(), shout, fs.createWriteStream("app.log"));

const counts = {};
let last;
for await (const line of readline.createInterface({ input: fs.createReadStream("app.log", { highWaterMark: 101 }), crlfDelay: Infinity })) {
  const { level } = /^(?<day>\S+) (?<level>\w+) café/.exec(line).groups;
  counts[level] = (counts[level] || 0) + 1;
  last = line;
}
console.log(counts, last);
console.log(zlib.gunzipSync(Buffer.concat([zlib.gzipSync("one "), zlib.gzipSync("two")])).toString());
console.log(zlib.inflateSync(Buffer.from("eJzLSM3JyQcABiwCFQ==", "base64")).toString());
for (const [pack, unpack] of [[zlib.gzipSync, zlib.gunzipSync], [zlib.deflateSync, zlib.inflateSync]]) {
  const packed = pack("hello world", { level: 0 });
  console.log(unpack(packed).toString());
  packed[packed.indexOf("hello") + 2] ^= 1;
  try {
    console.log(unpack(packed).toString());
  } catch (error) {
    console.log(error.code);
  }
}
