// `process`. What comes from the host is read on first use, which most calls never reach.
"use strict";
const EventEmitter = require("events");
const { withMissing } = require("../failure");
const { imports } = require("../host");
const loop = require("../loop");
const { toBytes } = require("./buffer");
const { readEnvironment } = require("./environment");

const PIECE_BYTES = 64 << 10;

/** `process.stdout` or `process.stderr`. Nothing is buffered. */
function output(fd, open) {
  let stream;
  function write(data, ...rest) {
    const bytes = toBytes(data, rest[0]);
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
      imports.outputStream.blockingWriteAndFlush((stream ??= open()), bytes.subarray(at, at + PIECE_BYTES));
    }
    if (typeof rest.at(-1) === "function") loop.nextTick(rest.at(-1));
    return true;
  }
  return Object.assign(new EventEmitter(), {
    fd,
    write,
    writable: true,
    end: (data) => void (data && write(data)),
  });
}

let env, cwd;
const nanoseconds = () => imports.monotonicClock.now();

const process = Object.assign(new EventEmitter(), {
  argv: ["node"],
  execArgv: [],
  platform: "linux",
  arch: "wasm32",
  pid: 1,
  version: "v22.0.0",
  versions: { node: "22.0.0" },
  exitCode: undefined,
  stdout: output(1, imports.stdout.getStdout),
  stderr: output(2, imports.stderr.getStderr),
  nextTick: loop.nextTick,
  cwd: () => (cwd ??= Object.fromEntries(imports.snapshots.environment()).PWD ?? "/"),
  uptime: () => loop.now() / 1000,
  emitWarning: (warning) => console.error(`Warning: ${warning?.message ?? warning}`),
  hrtime([seconds, rest] = [0, 0]) {
    const passed = nanoseconds() - seconds * 1e9 - rest;
    return [Math.floor(passed / 1e9), passed % 1e9];
  },
  exit(code = process.exitCode ?? 0) {
    const listeners = process.listeners("exit");
    process.removeAllListeners("exit");
    listeners.forEach((listener) => listener(code));
    imports.system.exit(code & 255);
  },
});
process.hrtime.bigint = () => BigInt(nanoseconds());
withMissing(process, "process.", "chdir kill memoryUsage cpuUsage umask");

Object.defineProperty(process, "env", {
  get: () => (env ??= readEnvironment()),
  set: (value) => (env = value),
  configurable: true,
  enumerable: true,
});

loop.hooks.uncaughtException = (error) => process.emit("uncaughtException", error);
loop.hooks.unhandledRejection = (reason, promise) => process.emit("unhandledRejection", reason, promise);

module.exports = process;
