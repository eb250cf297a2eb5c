// What WebAssembly calls: the exports of the world, and the functions that the engine imports.
"use strict";
const engine = require("./engine");
const { imports, exported, toCString, fromCString } = require("./host");
const { defineGlobal, forgetSeed } = require("./globals");
const { compile, RESULT } = require("./compiler");
const { ctx, toJson } = require("./context");
const { failureOf } = require("./failure");
const loop = require("./loop");
const modules = require("./modules");
const { offsetAt } = require("./node/environment");
const { modules: builtins } = require("./node/index");
const { stateOf } = require("./node/internals");
const { startScript, finishScript } = require("./node/script");

const { view, context } = engine;
const { process, path, util } = builtins;
const [PENDING, FULFILLED] = [0, 1];
const BAD_DESCRIPTOR = 8;
/** Low enough that plain recursion gets a `RangeError` before the host stops it. */
const STACK_BYTES = 2304 << 10;
/** A collection visits the whole snapshot, so a call that allocates less than this has none. */
const BYTES_BEFORE_COLLECTING = 16 << 20;
const LONGEST_DESCRIPTION = 10_000;

/** The value of a promise, once the event loop has nothing left to do. */
function outcomeOf(promise) {
  const { state, value } = stateOf(promise);
  if (state === PENDING)
    throw new Error("an `await` can never end: nothing is left that could settle its promise");
  if (state !== FULFILLED) throw value;
  return value;
}

/** Runs the event loop until `promise` has settled and all but timers is done. */
function waitFor(promise) {
  loop.run(() => stateOf(promise).state === PENDING);
  return outcomeOf(promise);
}

function runNeuron({ main, entry }, input) {
  const { promise, exports } = modules.startMain();
  if (promise) waitFor(promise);
  const run = exports()[entry];
  if (typeof run !== "function") {
    throw new TypeError(
      `${main} does not export \`${entry}\`; write \`export async function ${entry}(ctx, input)\``,
    );
  }
  return toJson(waitFor(Promise.resolve(run(ctx, JSON.parse(input)))));
}

function runScript(input) {
  const filename = modules.mainLocation();
  startScript(filename, JSON.parse(input));
  // Models mix the two kinds of module, so an ES module has these too.
  const globals = {
    ctx,
    require: builtins.module.createRequire(),
    __filename: filename,
    __dirname: path.dirname(filename),
  };
  for (const [name, value] of Object.entries(globals)) defineGlobal(name, value);
  const { promise } = modules.startMain();
  // Node runs an ES module inside a promise job, so other such jobs come before `nextTick`.
  if (promise) loop.runJobs();
  loop.run(() => true);
  if (promise) outcomeOf(promise);
  finishScript();
  return resultOfScript(globalThis[RESULT]);
}

/** A script that worked does not fail because its last value is not JSON. */
function resultOfScript(last) {
  const value = last instanceof Promise ? stateOf(last).value : last;
  try {
    // A stream's fields would only be noise.
    return toJson(value instanceof builtins.events ? null : value);
  } catch {
    return JSON.stringify(util.inspect(value).slice(0, LONGEST_DESCRIPTION).toWellFormed());
  }
}

function run(packed, input) {
  const program = modules.unpack(packed);
  try {
    return { tag: "ok", value: program.entry === undefined ? runScript(input) : runNeuron(program, input) };
  } catch (thrown) {
    const failure = failureOf(thrown);
    if (program.entry === undefined) process.stderr.write(`${failure.message}\n`);
    return { tag: "err", value: failure };
  }
}

function warm() {
  // The engine's hooks are set only now, when there are handlers for them.
  engine.call("qjs_set_promise_rejection_handler", 1);
  engine.call("qjs_set_module_loader", 1);
  engine.call("qjs_set_max_stack_size", STACK_BYTES);
  loop.runJobs();
  forgetSeed();
  // Libraries read it as they load, when there is no call.
  process.env = undefined;
  engine.call("qjs_run_gc");
  engine.call("qjs_set_gc_threshold", engine.call("qjs_get_allocated_size") + BYTES_BEFORE_COLLECTING);
  return { tag: "ok" };
}

/** Takes the value out of a box that the engine made for a callback. */
function unbox(box) {
  const value = engine.callForValue("JS_DupValue", context, view.getBigInt64(box, true));
  engine.call("qjs_free_value", box);
  return value;
}

const callbacks = {
  host_get_timezone_offset: (argument) => offsetAt((argument(0) | 0) * 2 ** 32 + argument(1)),
  host_interrupt: () => 0,
  host_promise_rejection(argument) {
    const [promiseBox, reasonBox, isHandled] = [argument(0), argument(1), argument(2)];
    const [promise, reason] = [unbox(promiseBox), unbox(reasonBox)];
    if (isHandled) loop.rejections.delete(promise);
    else loop.rejections.set(promise, reason);
    return 0;
  },
  host_module_normalize(argument) {
    const [from, specifier] = [argument(0), argument(1)];
    try {
      return toCString(modules.normalize(fromCString(from), fromCString(specifier)));
    } catch (error) {
      engine.call("JS_Throw", context, engine.callForBits("JS_DupValue", context, engine.bitsOf(error)));
      return 0;
    }
  },
  host_module_load(argument) {
    const [name, lengthAt] = [argument(0), argument(1)];
    const source = modules.sources.get(fromCString(name));
    if (source === undefined) return 0;
    const address = toCString(source);
    view.setUint32(lengthAt, engine.call("strlen", address), true);
    return address;
  },
  clock_time_get(argument) {
    const [isWallClock, at] = [argument(0) === 0, argument(2)];
    const { seconds, nanoseconds } = isWallClock
      ? imports.wallClock.now()
      : { seconds: 0, nanoseconds: imports.monotonicClock.now() };
    view.setBigUint64(at, BigInt(seconds) * 1_000_000_000n + BigInt(nanoseconds), true);
    return 0;
  },
  random_get(argument) {
    const [at, length] = [argument(0), argument(1)];
    engine.bytes.set(imports.random.getRandomBytes(length), at);
    return 0;
  },
  // The C library's own streams lead nowhere.
  fd_close: () => BAD_DESCRIPTOR,
  fd_fdstat_get: () => BAD_DESCRIPTOR,
  fd_seek: () => BAD_DESCRIPTOR,
  fd_write: () => BAD_DESCRIPTOR,
};

module.exports = {
  callbacks,
  exports: {
    compile: exported("compile", (sources, request) => ({ tag: "ok", value: compile(sources, request) })),
    run: exported("run", run),
    test: exported("test", () => ({
      tag: "err",
      value: { kind: "neuron", message: "its tests belong in birth.yaml" },
    })),
    warm: exported("warm", warm),
  },
};
