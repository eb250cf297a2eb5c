// The global scope. The order matters: a library needs the globals that come before it.
"use strict";
const { imports } = require("./host");

function defineGlobal(name, value) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}
const defineAll = (values) => Object.entries(values).forEach(([name, value]) => defineGlobal(name, value));

// Libraries draw numbers and read the clock as they load. No call may start from what they got.
let seed = Uint32Array.of(1, 2, 3, 4);
/** The generator sfc32. The engine's own would start every call from the snapshot's state. */
function next() {
  seed ??= new Uint32Array(imports.random.getRandomBytes(16).buffer);
  const sum = (seed[0] + seed[1] + seed[3]++) >>> 0;
  seed[0] = seed[1] ^ (seed[1] >>> 9);
  seed[1] = seed[2] + (seed[2] << 3);
  seed[2] = ((seed[2] << 21) | (seed[2] >>> 11)) + sum;
  return sum;
}
Math.random = { random: () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53 }.random;

function defineMissingNamespace(name, advice) {
  const get = (_, member) => {
    if (typeof member === "string") throw unsupported(`\`${name}.${member}\``, advice);
  };
  defineGlobal(name, new Proxy({}, { get }));
}

defineMissingNamespace("Atomics");
defineAll({ global: globalThis, self: globalThis });
const { TextDecoder, TextEncoder } = require("./web/encoding");
defineAll({ TextDecoder, TextEncoder });
defineAll({ Buffer: require("./node/buffer").Buffer });
const loop = require("./loop");
defineAll(loop.api);
defineAll({ process: require("./node/process"), console: require("./node/console") });
defineAll(require("./web/events"));
defineAll(require("web-streams-polyfill/dist/ponyfill"));
const { URL, URLSearchParams } = require("./web/url");
defineAll({ URL, URLSearchParams });
defineAll(require("./web/fetch"));
defineGlobal("crypto", require("./node/crypto").webcrypto);
defineAll(require("./web/clone"));
let timeOrigin;
defineGlobal("performance", {
  now: loop.now,
  get timeOrigin() {
    return (timeOrigin ??= Date.now() - loop.now());
  },
});
require("./web/date");
require("./web/locale");

const { unsupported, withMissing } = require("./failure");
withMissing(
  globalThis,
  "",
  "Blob File FormData WebSocket Worker MessageChannel BroadcastChannel CompressionStream DecompressionStream",
);
withMissing(performance, "performance.", "mark measure getEntries getEntriesByName getEntriesByType");
defineMissingNamespace("Intl", "format with `toFixed`, `padStart` and `toISOString`");
defineMissingNamespace("WebAssembly");

// The engine's `stack` has only the frames, and code that prints it expects V8's first line.
const frame = (site) => {
  // There is no column: stripping types keeps only the lines.
  const place = `${site.getFileName()}:${site.getLineNumber()}`;
  return `\n    at ${site.getFunctionName() ? `${site.getFunctionName()} (${place})` : place}`;
};
const isOwn = (site) =>
  !site.isNative() && site.getFileName() && !/^(node:|<unnamed>)/.test(site.getFileName());
Error.stackTraceLimit = 24;
Error.prepareStackTrace = (error, sites) =>
  Error.prototype.toString.call(error) + sites.filter(isOwn).slice(0, 10).map(frame).join("");

module.exports = { defineGlobal, forgetSeed: () => (seed = undefined) };
