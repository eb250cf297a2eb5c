// The built-in modules, by their names without `node:`.
"use strict";
const EventEmitter = require("events");
const formatting = require("node-inspect-extracted/dist/inspect");
const path = require("path-browserify");
const streams = require("readable-stream/lib/stream");
const streamPromises = require("readable-stream/lib/stream/promises");
const { withMissing } = require("../failure");
const loop = require("../loop");
const { url, querystring } = require("../web/url");
const { assert, isDeepStrictEqual } = require("./assert");
const { module: buffer } = require("./buffer");
const fs = require("./fs");
const zlib = require("./zlib");
const process = require("./process");
const readline = require("./readline");

const MISSING =
  "async_hooks child_process cluster dgram dns http http2 https inspector net repl sqlite test tls tty v8 vm worker_threads".split(
    " ",
  );

const sleep = (delay, value, { signal } = {}) =>
  new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const timeout = loop.api.setTimeout(resolve, delay, value);
    signal?.addEventListener("abort", () => (timeout.close(), reject(signal.reason)));
  });
const timerPromises = {
  setTimeout: sleep,
  setImmediate: (value) => new Promise((resolve) => loop.api.setImmediate(resolve, value)),
};

const { format: formatPath } = path;
// The library predates Node's adding the dot.
path.format = (parts) => formatPath({ ...parts, ext: parts.ext?.replace(/^(?=[^.])/, ".") });

const CUSTOM = Symbol.for("nodejs.util.promisify.custom");
const promisify = (work) =>
  work[CUSTOM] ??
  function (...args) {
    return new Promise((resolve, reject) =>
      work.call(this, ...args, (error, value) => (error ? reject(error) : resolve(value))),
    );
  };
promisify.custom = CUSTOM;
for (const [name, promised] of Object.entries(timerPromises)) loop.api[name][CUSTOM] = promised;

const types = { Date, RegExp, Promise, Map, Set, NativeError: Error, Uint8Array, ArrayBuffer };
const util = {
  format: formatting.format,
  formatWithOptions: formatting.formatWithOptions,
  inspect: formatting.inspect,
  stripVTControlCharacters: formatting.stripVTControlCharacters,
  promisify,
  isDeepStrictEqual,
  TextDecoder,
  TextEncoder,
  types: Object.fromEntries(
    Object.entries(types).map(([name, type]) => [`is${name}`, (value) => value instanceof type]),
  ),
  inherits: (child, parent) => void Object.setPrototypeOf(child.prototype, parent.prototype),
  deprecate: (work) => work,
};

const os = {
  EOL: "\n",
  platform: () => process.platform,
  arch: () => process.arch,
  homedir: () => process.env.HOME,
  tmpdir: () => process.env.TMPDIR,
};

const modules = {
  assert,
  "assert/strict": assert.strict,
  buffer,
  console,
  crypto: require("./crypto"),
  events: EventEmitter,
  fs,
  "fs/promises": fs.promises,
  module: {},
  os: withMissing(
    os,
    "os.",
    "cpus totalmem freemem hostname userInfo uptime release type networkInterfaces availableParallelism",
  ),
  path,
  "path/posix": path,
  perf_hooks: { performance },
  process,
  querystring,
  readline,
  "readline/promises": readline,
  stream: streams,
  "stream/promises": streamPromises,
  "stream/web": require("web-streams-polyfill/dist/ponyfill"),
  string_decoder: require("string_decoder/"),
  timers: { ...loop.api, promises: timerPromises },
  "timers/promises": timerPromises,
  url,
  util: withMissing(util, "util.", "parseArgs styleText callbackify debuglog"),
  zlib: withMissing(
    zlib,
    "zlib.",
    "brotliCompress brotliCompressSync brotliDecompress brotliDecompressSync unzip unzipSync crc32",
  ),
};

module.exports = {
  modules,
  isMissing: (name) => MISSING.includes(name.split("/")[0]),
  adviceFor: (name) =>
    /^https?$/.test(name) ? "use `fetch`" : `there are ${Object.keys(modules).join(", ")}`,
};
