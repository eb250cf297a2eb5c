// The `ctx` that a neuron is given: what Node has no name for.
"use strict";
const { format } = require("node-inspect-extracted/dist/inspect");
const { unwrap, withOrigin } = require("./failure");
const { imports } = require("./host");
const loop = require("./loop");

/** Keeps what `JSON.stringify` would silently empty, or refuse. */
function replacer(_, value) {
  if (typeof value === "bigint") return JSON.rawJSON(String(value));
  if (typeof value === "string") return value.toWellFormed();
  return value instanceof Map ? Object.fromEntries(value) : value instanceof Set ? [...value] : value;
}

const toJson = (value) => JSON.stringify(value, replacer) ?? "null";

function text(value, what) {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string, not ${typeof value}`);
  return value;
}

const logger =
  (level) =>
  (...values) =>
    imports.ctx.log(level, format(...values));
const levels = {
  info: logger("info"),
  warning: logger("warning"),
  warn: logger("warning"),
  error: logger("error"),
};

const ctx = {
  log: Object.assign(logger("info"), levels),
  kv: {
    async get(key, fallback) {
      const json = unwrap(imports.kv.get(text(key, "a key")));
      return json === undefined ? fallback : JSON.parse(json);
    },
    set: async (key, value) => unwrap(imports.kv.set(text(key, "a key"), toJson(value))),
    delete: async (key) => unwrap(imports.kv.delete(text(key, "a key"))),
  },
  async call(name, input = {}) {
    const request = [text(name, "the name"), toJson(input)];
    const reply = await loop.withTask(
      () => imports.tasks.startCall(...request),
      (task, ready) => ready().then(() => imports.tasks.finishCall(task)),
    );
    if (reply.tag === "ok" || reply.value.kind !== "callee")
      return { ok: true, value: JSON.parse(unwrap(reply)), error: null };
    const { class: errorClass, message, hint } = reply.value;
    return withOrigin(
      { ok: false, value: null, error: `${errorClass}: ${message}${hint ? `\nhint: ${hint}` : ""}` },
      reply.value,
    );
  },
  secret: (name) => unwrap(imports.http.secret(text(name, "a secret's name"))),
  quotaRemaining() {
    const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    return Object.fromEntries(
      Object.entries(imports.ctx.quotaRemaining()).map(([name, left]) => [snakeCase(name), left ?? null]),
    );
  },
};

module.exports = { ctx, toJson };
