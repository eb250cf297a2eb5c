// From the host's errors to JavaScript's, and from an uncaught exception to the call's failure.
"use strict";
const { inspect } = require("node-inspect-extracted/dist/inspect");

const MOST_CAUSES = 16;
/** The host's error that an exception stands for. */
const origins = new WeakMap();
const refusals = [];

/** Notes that `exception` stands for the host's `error`, whose class an uncaught one then has. */
function withOrigin(exception, error) {
  origins.set(exception, error);
  if (error.kind === "refused" && refusals.push(error) > MOST_CAUSES) refusals.shift();
  return exception;
}

/** The value of a host function's result, or else the exception that `explain` makes. */
function unwrap({ tag, value }, explain = (error) => new Error(error.message)) {
  if (tag === "ok") return value;
  const error = value.error ?? value;
  throw withOrigin(explain(error), error);
}

function unsupported(what, advice) {
  const message = `${what} is not supported in this sandbox${advice ? `; ${advice}` : ""}`;
  return Object.assign(new Error(message), { code: "ERR_NOT_SUPPORTED" });
}

/** Gives `object` functions of these names that only say that they are missing. */
function withMissing(object, label, names, advice) {
  for (const name of names.split(" ")) {
    const value = function () {
      throw unsupported(`\`${label}${name}\``, advice);
    };
    if (!(name in object)) object[name] = value;
  }
  return object;
}

function causesOf(thrown) {
  const chain = [thrown];
  while (chain.length < MOST_CAUSES && chain.at(-1)?.cause !== undefined) chain.push(chain.at(-1).cause);
  return chain;
}

/** An exception's name and message, and its first frames in the program's own files. */
function describe(thrown) {
  if (!(thrown instanceof Error)) return `Uncaught ${inspect(thrown)}`;
  const isOwn = (line) => /^\s+at /.test(line);
  const frames = String(thrown.stack).split("\n").filter(isOwn);
  return [`${thrown.name}: ${thrown.message}`, ...new Set(frames)].slice(0, 11).join("\n");
}

/** The `failure` of the world for an uncaught exception. */
function failureOf(thrown) {
  try {
    const chain = causesOf(thrown);
    const message = chain.map(describe).join("\ncaused by ");
    // Code often wraps an error by copying its message.
    const origin =
      chain.map((it) => origins.get(it)).find(Boolean) ??
      refusals.findLast((it) => message.includes(it.message));
    const isTooDeep = thrown instanceof RangeError && thrown.message.includes("call stack size");
    return { kind: isTooDeep ? "stack" : "neuron", message, cause: origin?.id };
  } catch {
    return { kind: "neuron", message: "the code threw something that cannot be described" };
  }
}

module.exports = { withOrigin, unwrap, unsupported, withMissing, failureOf };
