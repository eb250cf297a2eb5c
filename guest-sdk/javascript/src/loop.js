// The event loop: promise jobs, `nextTick`, immediates, timers and the host's tasks.
"use strict";
const engine = require("./engine");
const { imports } = require("./host");

const LONGEST_DELAY = 2 ** 31 - 1;
/** The host ends a call that has 128 tasks. */
const MOST_TASKS = 64;

let ticks = [];
const immediates = new Set();
/** By their numbers. */
const timers = new Map();
let lastTimer = 0;
/** What to call when a task of the host's is ready. */
const waiting = new Map();
let tasks = 0;
const queuedTasks = [];
/** The reasons of rejected promises that have no handler yet. */
const rejections = new Map();
/** `process` sets these. Each says whether a listener took the error. */
const hooks = { uncaughtException: () => false, unhandledRejection: () => false };

let origin;
/** Milliseconds since the first time that the call asked. */
function now() {
  const nanoseconds = imports.monotonicClock.now();
  return (nanoseconds - (origin ??= nanoseconds)) / 1e6;
}

/** The time of this turn. Timers that one turn sets all count from it, so their order is fixed. */
let turnTime;

class Timeout {
  #number = ++lastTimer;
  #isReferenced = true;
  #callback;
  #delay;
  #repeats;

  constructor(callback, delay, repeats) {
    this.#callback = callback;
    this.#delay = delay >= 1 && delay <= LONGEST_DELAY ? Math.trunc(delay) : 1;
    this.#repeats = repeats;
    this.refresh();
  }
  refresh() {
    const fire = () => {
      if (this.#repeats) this.refresh();
      else this.close();
      this.#callback();
    };
    const due = (turnTime ??= now()) + this.#delay;
    timers.delete(this.#number);
    timers.set(this.#number, { timeout: this, fire, due, earliest: now() + this.#delay });
    return this;
  }
  close() {
    timers.delete(this.#number);
    return this;
  }
  ref() {
    this.#isReferenced = true;
    return this;
  }
  unref() {
    this.#isReferenced = false;
    return this;
  }
  hasRef() {
    return this.#isReferenced;
  }
  [Symbol.toPrimitive]() {
    return this.#number;
  }
}

function bound(callback, args) {
  if (typeof callback !== "function") throw new TypeError('The "callback" argument must be of type function');
  return () => callback(...args);
}

const clearTimeout = (timeout) => void timers.delete(Number(timeout));
const api = {
  setTimeout: (callback, delay, ...args) => new Timeout(bound(callback, args), Number(delay), false),
  setInterval: (callback, delay, ...args) => new Timeout(bound(callback, args), Number(delay), true),
  clearTimeout,
  clearInterval: clearTimeout,
  setImmediate(callback, ...args) {
    const immediate = { fire: bound(callback, args), ref: () => immediate, unref: () => immediate };
    immediates.add(immediate);
    return immediate;
  },
  clearImmediate: (immediate) => void immediates.delete(immediate),
};
const nextTick = (callback, ...args) => void ticks.push(bound(callback, args));

/** Runs `work` with a task that `start` makes, once the host has room for one, and closes it. */
async function withTask(start, work) {
  if (tasks < MOST_TASKS) tasks++;
  else await new Promise((resume) => queuedTasks.push(resume));
  let task;
  try {
    task = start();
    return await work(task, () => new Promise((resume) => waiting.set(task, resume)));
  } finally {
    waiting.delete(task);
    if (task !== undefined) imports.tasks.close(task);
    if (queuedTasks.length > 0) queuedTasks.shift()();
    else tasks--;
  }
}

function guarded(callback) {
  try {
    callback();
  } catch (error) {
    if (!hooks.uncaughtException(error)) throw error;
  }
}

function runJobs() {
  for (let status; (status = engine.call("qjs_execute_pending_job")) !== 0;) {
    if (status < 0) guarded(engine.rethrow);
  }
}

/** Runs all that comes before the next timer. */
function settle() {
  do {
    while (ticks.length > 0) {
      const batch = ticks;
      ticks = [];
      batch.forEach(guarded);
    }
    runJobs();
    if (ticks.length > 0 || rejections.size === 0) continue;
    for (const [promise, reason] of rejections) {
      rejections.delete(promise);
      if (!hooks.unhandledRejection(reason, promise) && !hooks.uncaughtException(reason)) throw reason;
    }
    nextTick(() => {});
  } while (ticks.length > 0);
}

function fire(callback) {
  turnTime = undefined;
  guarded(callback);
  settle();
}

/** Runs until nothing is left to wait for. Timers count as that while `needsTimers()`. */
function run(needsTimers) {
  settle();
  while (waiting.size > 0 || immediates.size > 0 || (timers.size > 0 && needsTimers())) {
    const pending = [...timers].sort(([, a], [, b]) => a.due - b.due);
    if (waiting.size + immediates.size === 0 && !pending.some(([, it]) => it.timeout.hasRef())) return;
    const delay =
      immediates.size > 0 ? 0 : pending.length > 0 ? Math.max(0, pending[0][1].earliest - now()) : undefined;
    if (waiting.size > 0 || delay > 0) {
      for (const task of imports.tasks.wait([...waiting.keys()], delay && Math.ceil(delay * 1e6))) {
        const resume = waiting.get(task);
        if (waiting.delete(task)) fire(resume);
      }
    }
    for (const immediate of [...immediates]) if (immediates.delete(immediate)) fire(immediate.fire);
    const time = pending.length > 0 && now();
    for (const [number, timer] of pending) {
      if (timer.earliest > time) break;
      if (timers.get(number) === timer) fire(timer.fire);
    }
  }
}

module.exports = { api, nextTick, now, withTask, run, runJobs, rejections, hooks };
