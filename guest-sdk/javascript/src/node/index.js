// The built-in modules, by their names without `node:`.
"use strict";
const EventEmitter = require("events");
const fflate = require("fflate/lib/browser.cjs");
const formatting = require("node-inspect-extracted/dist/inspect");
const path = require("path-browserify");
const streams = require("readable-stream/lib/stream");
const streamPromises = require("readable-stream/lib/stream/promises");
const { withMissing } = require("../failure");
const loop = require("../loop");
const { url, querystring } = require("../web/url");
const { assert, isDeepStrictEqual } = require("./assert");
const { toBytes, fromBytes, module: buffer } = require("./buffer");
const fs = require("./fs");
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

const zlib = {};
const CODECS = {
  gzip: "gzip",
  gunzip: "gunzip",
  deflate: "zlib",
  inflate: "unzlib",
  deflateRaw: "deflate",
  inflateRaw: "inflate",
};
const STREAMS = {
  gzip: "Gzip",
  gunzip: "Gunzip",
  deflate: "Zlib",
  inflate: "Unzlib",
  deflateRaw: "Deflate",
  inflateRaw: "Inflate",
};
for (const [name, codec] of Object.entries(CODECS)) {
  const settings = (options) => ({ level: options?.level >= 0 ? options.level : 6, mtime: 0 });
  /** fflate's streams, unlike its one-call functions, read every member of a gzip file. */
  const start = (options, push) =>
    new fflate[STREAMS[name]](settings(options), (bytes) => push(Buffer.from(bytes)));
  zlib[`${name}Sync`] = (data, options) => {
    if (name !== "gunzip") return fromBytes(fflate[`${codec}Sync`](toBytes(data), settings(options)));
    const pieces = [];
    const state = start(options, (piece) => pieces.push(piece));
    state.push(toBytes(data), false);
    state.push(new Uint8Array(), true);
    return Buffer.concat(pieces);
  };
  zlib[name] = (...args) => {
    const callback = args.pop();
    Promise.try(zlib[`${name}Sync`], ...args).then(
      (value) => loop.nextTick(callback, null, value),
      (error) => loop.nextTick(callback, error),
    );
  };
  zlib[`create${name[0].toUpperCase()}${name.slice(1)}`] = (options) => {
    const feed = (bytes, isLast, done) =>
      Promise.try(() => state.push(toBytes(bytes), isLast)).then(() => done(), done);
    const stream = new streams.Transform({
      transform: (bytes, _, done) => void feed(bytes, false, done),
      flush: (done) => void feed("", true, done),
    });
    const state = start(options, (piece) => stream.push(piece));
    return stream;
  };
}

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
