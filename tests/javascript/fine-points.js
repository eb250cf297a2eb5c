const fs = require("node:fs");

const recursive = { recursive: true };
console.log(["a/b/", "./a/c/d", "a/b", "x"].map((path) => fs.mkdirSync(path, recursive)));

const rejected = Promise.reject("no");
rejected.catch(() => {});
console.log(Promise.resolve({ n: [1] }), rejected, new Promise(() => {}));
const ages = new Map(Object.entries({ ada: 36, bob: [41], cy: 7 }));
const names = ages.keys();
names.next();
console.log(names, ages.values(), ages.entries(), new Set([1, 2]).values());
console.log([...names], names);

const noon = new Date("2024-07-01T12:00:00Z");
const zone = process.env.TZ;
for (process.env.TZ of ["UTC", zone]) console.log(noon.getHours(), new Date(2024, 0, 1).toISOString());
Object.assign(process.env, { PORT: 80, DEBUG: false });
console.log(process.env.PORT + 1, typeof process.env.DEBUG);

const bytes = Uint8Array.of(1, 2, 3, 4);
const original = {
  ...JSON.parse('{"__proto__": 1}'),
  error: new TypeError("wrong", { cause: ages }),
  own: new (class Own extends Error {})("mine"),
  leaves: [-0, 1n, new Date(NaN), /a/gi, Object("text"), [1, , 3], new Set([noon])],
  views: [bytes, new DataView(bytes.buffer, 1, 2)],
};
original.self = original;
const copy = structuredClone(original);
console.log(Object.keys(copy), copy.self === copy, copy.leaves);
console.log(copy.error instanceof TypeError, copy.error.cause, copy.own.name, copy.own.message);
copy.views[0][1] = 9;
console.log(copy.views[1].getUint8(0), bytes[1]);
for (const value of [() => {}, Symbol("s"), rejected]) {
  try {
    structuredClone([value]);
  } catch (error) {
    console.log(error.name);
  }
}

const titles = "a–b a-c ab it’s it'z its “q” 😀 ✓ €5 $9 1 zoo Éa eb ßa ssb ﬁn fio … ёж ея йод иск Ωμ αβ 中";
console.log(titles.split(" ").sort((a, b) => a.localeCompare(b)).join(" "));
