const util = require("util");
const assert = require("assert");

class Account {
  static #count = 0;
  tags = new Set(["new"]);
  constructor(owner) {
    this.id = ++Account.#count;
    this.owner = owner;
  }
}
const state = { accounts: [new Account("Ann"), new Account("Bo")], deep: { a: { b: { c: 1 } } }, index: new Map([[1, { at: new Date(0) }]]), run() {} };
state.self = state;
console.log(state);
console.log(Array.from({ length: 120 }, (_, i) => i * 7), [, 1], -0, Symbol("s"), /a/gi, null, new Uint16Array(2));
console.log("%d items, %s, %j, %o%%", 3.5, "two", { a: 1 }, [1]);
console.group("copy");
const copy = structuredClone({ index: state.index, list: [1n, undefined] });
console.log(util.inspect(copy, { depth: null, breakLength: 40 }));
console.groupEnd();
assert.deepStrictEqual(copy.index, state.index);
assert.throws(() => assert.deepStrictEqual([1, { a: 2 }], [1, { a: "2" }]), { code: "ERR_ASSERTION" });
class NotFound extends Error {}
console.log(new NotFound("gone").stack.split("\n")[0], util.isDeepStrictEqual(new Set([1]), new Set([2])));
console.table([{ id: 1000 }, { id: 2000 }].reduce((rows, row, i) => ({ ...rows, [`row no${i}`]: row }), {}));
