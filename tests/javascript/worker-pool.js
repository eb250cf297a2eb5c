const { EventEmitter, once } = require("node:events");
const { promisify } = require("node:util");
const sleep = promisify(setTimeout);

setTimeout(() => console.log("timeout"), 0);
Promise.resolve().then(() => console.log("promise"));
process.nextTick(() => console.log("tick"));
queueMicrotask(() => console.log("microtask"));
process.on("exit", (code) => console.log("exit", code));

class Pool extends EventEmitter {
  async map(items, limit, work) {
    const queue = [...items.entries()];
    const results = [];
    await Promise.all(Array.from({ length: limit }, async () => {
      for (let next; (next = queue.shift()); ) results[next[0]] = await work(next[1]);
    }));
    this.emit("done", results);
  }
}

(async () => {
  await sleep(5);
  const pool = new Pool();
  pool.map([9, 3, 6, 1], 2, (n) => sleep(n, n * n));
  console.log(await once(pool, "done"));
  const outcomes = await Promise.allSettled([sleep(1, "fine"), Promise.reject(new RangeError("no"))]);
  console.log(outcomes.map((it) => it.value ?? String(it.reason)));
  let beats = 0;
  await new Promise((resolve) => {
    const interval = setInterval(() => ++beats === 3 && resolve(clearInterval(interval)), 2);
  });
  const signal = AbortSignal.timeout(2);
  setTimeout(() => console.log("never"), 60000).unref();
  await sleep(20);
  console.log(beats, signal.aborted, signal.reason.name);
})();
