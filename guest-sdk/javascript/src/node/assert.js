// `node:assert`, and the comparison behind `util.isDeepStrictEqual`.
"use strict";
const { inspect } = require("node-inspect-extracted/dist/inspect");

const isObject = (value) => typeof value === "object" && value !== null;
const looselyEqual = (a, b) => a == b || Object.is(a, b);
const tagOf = (value) => Object.prototype.toString.call(value);

/** `open` has the pairs that are being compared, which a cycle meets again. */
function deepEqual(a, b, isStrict, open = []) {
  if (!isObject(a) || !isObject(b))
    return isStrict ? Object.is(a, b) : !isObject(a) && !isObject(b) && looselyEqual(a, b);
  if (a === b || open.some((pair) => pair[0] === a && pair[1] === b)) return true;
  if (tagOf(a) !== tagOf(b) || (isStrict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)))
    return false;
  const same = (x, y) => deepEqual(x, y, isStrict, [...open, [a, b]]);
  if (Array.isArray(a) && a.length !== b.length) return false;
  if (
    [Date, Number, String, Boolean].some((type) => a instanceof type) &&
    !Object.is(a.valueOf(), b.valueOf())
  )
    return false;
  if ([RegExp, Error, URL].some((type) => a instanceof type) && String(a) !== String(b)) return false;
  if (a instanceof ArrayBuffer) return same(new Uint8Array(a), new Uint8Array(b));
  if (a instanceof Map || a instanceof Set) {
    const unmatched = [...b];
    const match = (item) => {
      const at = unmatched.findIndex((other) => same(item, other));
      return at >= 0 && unmatched.splice(at, 1);
    };
    if (a.size !== b.size || ![...a].every(match)) return false;
  }
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && same(a[key], b[key]))
  );
}

class AssertionError extends Error {
  constructor({ message, ...details }) {
    super(message);
    Object.assign(this, { code: "ERR_ASSERTION" }, details);
  }
}
AssertionError.prototype.name = "AssertionError";

function fail(message = "Failed", details = {}) {
  throw message instanceof Error ? message : new AssertionError({ message, ...details });
}

const comparison = (operator, holds) => (actual, expected, message) => {
  if (!holds(actual, expected))
    fail(message ?? `${operator} failed for ${inspect(actual)} and ${inspect(expected)}`, {
      actual,
      expected,
      operator,
    });
};

function matches(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    const isClass = expected === Error || Error.isPrototypeOf(expected);
    return (
      (expected.prototype !== undefined && error instanceof expected) ||
      (!isClass && expected(error) === true)
    );
  }
  if (!isObject(expected)) return true;
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  return keys.every((key) =>
    expected[key] instanceof RegExp
      ? expected[key].test(error?.[key])
      : deepEqual(error?.[key], expected[key], true),
  );
}

function checkThrown(error, expected, message) {
  if (!matches(error, expected))
    fail(message ?? `${inspect(error)} does not match ${inspect(expected)}`, { actual: error, expected });
}

const ok = (value, message) =>
  void (
    value || fail(message ?? "The expression evaluated to a falsy value", { actual: value, expected: true })
  );
const started = async (work) => (typeof work === "function" ? work() : work);
const assert = Object.assign((...args) => ok(...args), {
  AssertionError,
  ok,
  fail,
  match: comparison("match", (text, pattern) => pattern.test(text)),
  doesNotMatch: comparison("doesNotMatch", (text, pattern) => !pattern.test(text)),
  ifError: (value) =>
    void (value == null || fail(`ifError got unwanted exception: ${value?.message ?? inspect(value)}`)),
  throws(work, expected, message) {
    try {
      work();
    } catch (error) {
      return checkThrown(error, expected, message);
    }
    fail(message ?? "Missing expected exception.");
  },
  doesNotThrow: (work) => void work(),
  rejects: (work, expected, message) =>
    started(work).then(
      () => fail(message ?? "Missing expected rejection."),
      (error) => checkThrown(error, expected, message),
    ),
  doesNotReject: (work) => started(work).then(() => {}),
});
const isDeepStrictEqual = (a, b) => deepEqual(a, b, true);
const EQUALITIES = {
  equal: looselyEqual,
  strictEqual: Object.is,
  deepEqual: (a, b) => deepEqual(a, b, false),
  deepStrictEqual: isDeepStrictEqual,
};
for (const [name, holds] of Object.entries(EQUALITIES)) {
  const opposite = `not${name[0].toUpperCase()}${name.slice(1)}`;
  assert[name] = comparison(name, holds);
  assert[opposite] = comparison(opposite, (a, b) => !holds(a, b));
}
assert.strict = Object.assign((...args) => ok(...args), assert, {
  equal: assert.strictEqual,
  notEqual: assert.notStrictEqual,
  deepEqual: assert.deepStrictEqual,
  notDeepEqual: assert.notDeepStrictEqual,
});
assert.strict.strict = assert.strict;

module.exports = { assert, isDeepStrictEqual };
