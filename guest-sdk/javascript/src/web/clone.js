// `structuredClone`, by the HTML standard's algorithm.
"use strict";
const { unsupported } = require("../failure");

const ERRORS = { Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
const BOXES = [Boolean, Number, String, BigInt];
const REFUSED = [Promise, WeakMap, WeakSet, WeakRef, Symbol, Iterator];

function refusal(value) {
  const text = typeof value === "object" ? `#<${value.constructor?.name}>` : String(value);
  return Object.assign(new Error(`${text} could not be cloned.`), { name: "DataCloneError", code: 25 });
}

// An assignment to `__proto__` would change the prototype.
const define = (object, key, value, enumerable) =>
  Object.defineProperty(object, key, { value, enumerable, writable: true, configurable: true });

/** A copy of an object that refers to no other, or undefined. A view's buffer is copied first. */
function copyOfLeaf(value, clone) {
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof ArrayBuffer) return value.slice();
  if (ArrayBuffer.isView(value)) {
    const type = globalThis[value[Symbol.toStringTag]];
    return new type(clone(value.buffer), value.byteOffset, value.length ?? value.byteLength);
  }
  if (BOXES.some((type) => value instanceof type)) return Object(value.valueOf());
}

function structuredClone(root, options) {
  if (options?.transfer?.length > 0) throw unsupported("the option `transfer` of `structuredClone`");
  const copies = new Map();

  function clone(value) {
    if (typeof value === "function" || typeof value === "symbol") throw refusal(value);
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    // Each copy is noted before it is filled, since it may contain itself.
    const note = (copy) => (copies.set(value, copy), copy);
    const withProperties = (copy) => {
      for (const key of Object.keys(value)) define(copy, key, clone(value[key]), true);
      return copy;
    };
    if (Array.isArray(value)) return withProperties(note(new Array(value.length)));
    if (Object.getPrototypeOf(value) === Object.prototype) return withProperties(note({}));
    if (value instanceof Map) {
      const copy = note(new Map());
      value.forEach((item, key) => copy.set(clone(key), clone(item)));
      return copy;
    }
    if (value instanceof Set) {
      const copy = note(new Set());
      value.forEach((item) => copy.add(clone(item)));
      return copy;
    }
    if (value instanceof Error) {
      const type = Object.hasOwn(ERRORS, value.name) ? ERRORS[value.name] : Error;
      const copy = note(new type(Object.hasOwn(value, "message") ? value.message : undefined));
      if (Object.hasOwn(value, "cause")) define(copy, "cause", clone(value.cause), false);
      return define(copy, "stack", value.stack, false);
    }
    if (REFUSED.some((type) => value instanceof type)) throw refusal(value);
    const leaf = copyOfLeaf(value, clone);
    return leaf ? note(leaf) : withProperties(note({}));
  }
  return clone(root);
}

module.exports = { structuredClone };
