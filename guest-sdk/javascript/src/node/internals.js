// What `util.inspect` cannot learn in JavaScript, and so asks the engine. Nothing here changes
// the value that it looks at.
"use strict";
const engine = require("../engine");

const { view, context } = engine;
const [PENDING, REJECTED] = [0, 2];
/** The fields of the engine's `JSMapIteratorData`, which also serves a set. */
const [COLLECTION, KIND, POSITION] = [0, 8, 12];
const METHODS = ["keys", "values", "entries"];

/** A promise's state, without giving it a handler: 0 while pending, 1 if fulfilled, 2 if rejected. */
function stateOf(promise) {
  const bits = engine.bitsOf(promise);
  return {
    state: engine.call("JS_PromiseState", context, bits),
    value: engine.callForValue("JS_PromiseResult", context, bits),
  };
}

/** Node's `getPromiseDetails`, given its names for two of the states. */
const promiseDetails = (pending, rejected) => (promise) => {
  const { state, value } = stateOf(promise);
  return [{ [PENDING]: pending, [REJECTED]: rejected }[state], value];
};

const classOf = (value) => engine.call("JS_GetClassID", engine.bitsOf(value));
const fieldsOf = (iterator) => engine.call("JS_GetOpaque", engine.bitsOf(iterator), classOf(iterator));
const COLLECTIONS = new Map([Map, Set].map((type) => [classOf(new type().values()), type]));

/** Node's `previewEntries`: what an iterator has yet to give, and whether those are pairs. */
function previewEntries(iterator) {
  const type = COLLECTIONS.get(classOf(iterator));
  if (!type) return [[], false];
  const fields = fieldsOf(iterator);
  const method = METHODS[view.getUint32(fields + KIND, true)];
  const collection = engine.callForValue("JS_DupValue", context, view.getBigInt64(fields + COLLECTION, true));
  // An iterator that has ended lets go of its collection.
  if (collection === undefined) return [[], method === "entries"];
  const twin = type.prototype[method].call(collection);
  const positionOf = (it) => view.getUint32(fieldsOf(it) + POSITION, true);
  while (positionOf(twin) !== positionOf(iterator) && !twin.next().done);
  return method === "entries" ? [[...twin].flat(), true] : [[...twin], false];
}

module.exports = { stateOf, promiseDetails, previewEntries };
