// The host's functions, made from the description of the world. This is the canonical ABI.
//
// A record is an object with camel-case keys, an enum is its name, flags are a list of names, an
// option is its value or undefined, and a variant or a result is `{ tag, value }`.
"use strict";
const engine = require("./engine");
const { view, bytes, world, RETURN_AREA } = engine;

/** What must be freed once the import that is being called has returned. */
const allocations = [];

const camelCase = (name) => name.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
const alignUp = (offset, align) => Math.ceil(offset / align) * align;
const most = (types, measure, least) => Math.max(least, ...types.map((it) => it?.[measure] ?? 0));

function allocate(length) {
  const address = engine.call("malloc", length + 1);
  if (address === 0) throw new RangeError("out of memory");
  allocations.push(address);
  return address;
}

// A type has a `size` and an `align` in memory, and a `width` in arguments. `load` reads a value,
// `store` writes one, and `flatten` adds one to a list of arguments.
function scalar(size, kind, toRaw = (value) => value, fromRaw = Number) {
  const [get, set] = [view[`get${kind}`].bind(view), view[`set${kind}`].bind(view)];
  return {
    size,
    align: size,
    width: 1,
    load: (at) => fromRaw(get(at, true)),
    store: (at, value) => set(at, toRaw(value), true),
    flatten: (value, args) => args.push(toRaw(value)),
  };
}

/** `lift` makes a value of an address and a length, and `lower` does the reverse. */
function sequence(lift, lower) {
  const take = (address, length) => {
    if (length === 0) return lift(0, 0);
    const value = lift(address, length);
    engine.call("free", address);
    return value;
  };
  return {
    size: 8,
    align: 4,
    width: 2,
    take,
    load: (at) => take(view.getUint32(at, true), view.getUint32(at + 4, true)),
    store: (at, value) => lower(value).forEach((word, nth) => view.setUint32(at + 4 * nth, word, true)),
    flatten: (value, args) => args.push(...lower(value)),
  };
}

function copyOf(from, length) {
  const address = allocate(length);
  engine.call("memcpy", address, from, length);
  return [address, length];
}

const PRIMITIVES = {
  bool: scalar(1, "Uint8", Number, Boolean),
  u8: scalar(1, "Uint8"),
  u16: scalar(2, "Uint16"),
  u32: scalar(4, "Uint32"),
  s32: scalar(4, "Int32"),
  u64: scalar(8, "BigUint64", BigInt),
  s64: scalar(8, "BigInt64", BigInt),
  f64: scalar(8, "Float64"),
  string: sequence(engine.decode, (text) => engine.withUtf8(text.toWellFormed(), copyOf)),
};
const BYTES = sequence(
  (address, length) => bytes.slice(address, address + length),
  (array) => copyOf(engine.addressOf(array), array.length),
);

function list(item) {
  const lift = (address, length) => Array.from({ length }, (_, nth) => item.load(address + nth * item.size));
  return sequence(lift, (items) => {
    const address = allocate(items.length * item.size);
    items.forEach((value, nth) => item.store(address + nth * item.size, value));
    return [address, items.length];
  });
}

function record(keys, types, empty) {
  let end = 0;
  const offsets = types.map((type) => (end = alignUp(end, type.align) + type.size) - type.size);
  const align = most(types, "align", 1);
  return {
    size: alignUp(end, align),
    align,
    width: types.reduce((sum, type) => sum + type.width, 0),
    load(at) {
      const value = empty();
      types.forEach((type, nth) => (value[keys[nth]] = type.load(at + offsets[nth])));
      return value;
    },
    store: (at, value) => types.forEach((type, nth) => type.store(at + offsets[nth], value[keys[nth]])),
    flatten: (value, args) => types.forEach((type, nth) => type.flatten(value[keys[nth]], args)),
  };
}

function variant(tags, types, wrap = (it) => it, unwrap = (it) => it) {
  const align = most(types, "align", 1);
  const width = 1 + most(types, "width", 0);
  return {
    size: alignUp(align + most(types, "size", 0), align),
    align,
    width,
    load: (at) => unwrap({ tag: tags[bytes[at]], value: types[bytes[at]]?.load(at + align) }),
    store(at, given) {
      const { tag, value } = wrap(given);
      types[(bytes[at] = tags.indexOf(tag))]?.store(at + align, value);
    },
    flatten(given, args) {
      const [{ tag, value }, end] = [wrap(given), args.length + width];
      args.push(tags.indexOf(tag));
      types[tags.indexOf(tag)]?.flatten(value, args);
      while (args.length < end) args.push(0);
    },
  };
}

function typeOf(reference) {
  if (reference === null) return undefined;
  if (typeof reference === "string") return PRIMITIVES[reference];
  const { kind, members } = world.types[reference];
  const names = members.map(([name]) => name);
  const types = members.map(([, type]) => typeOf(type));
  const asOption = (value) => ({ tag: value === undefined ? "none" : "some", value });
  const asBits = (set) => set.reduce((bits, name) => bits | (1 << names.indexOf(name)), 0);
  const make = {
    alias: () => types[0],
    resource: () => PRIMITIVES.u32,
    list: () => (members[0][1] === "u8" ? BYTES : list(types[0])),
    record: () => record(names.map(camelCase), types, () => ({})),
    tuple: () => record([...types.keys()], types, () => []),
    variant: () => variant(names, types),
    result: () => variant(["ok", "err"], types),
    enum: () =>
      variant(
        names,
        types,
        (tag) => ({ tag }),
        ({ tag }) => tag,
      ),
    option: () => variant(["none", "some"], [undefined, types[0]], asOption, ({ value }) => value),
    flags: () => scalar(1, "Uint8", asBits),
  };
  return make[kind]();
}

function importedFunction(number, description) {
  const [parameters, result] = [description.parameters.map(typeOf), typeOf(description.result)];
  const isIndirect = result?.width > 1;
  return (...values) => {
    const args = [];
    for (let nth = 0; nth < parameters.length; nth++) parameters[nth].flatten(values[nth], args);
    if (isIndirect) args.push(RETURN_AREA);
    engine.invoke(number, args);
    const value = result?.load(isIndirect ? RETURN_AREA : engine.RESULT);
    while (allocations.length > 0) engine.call("free", allocations.pop());
    return value;
  };
}

/** Such as `imports.kv.get`. A method is `imports.file.read`, and takes its handle first. */
const imports = {};
world.imports.forEach((description, number) => {
  const { resource, name } = description;
  const owner = camelCase(resource === null ? description.interface : world.types[resource].name);
  (imports[owner] ??= {})[name === "_drop" ? "drop" : camelCase(name)] = importedFunction(
    number,
    description,
  );
});

/** Makes a handler for an export, whose parameters are all strings and lists. */
function exported(name, work) {
  const description = world.exports.find((it) => it.name === name);
  const [parameters, result] = [description.parameters.map(typeOf), typeOf(description.result)];
  return (argument) => {
    // Calling anything overwrites the arguments, so all are read first.
    const words = argument && [argument(0), argument(1), argument(2), argument(3)];
    const values = words ? parameters.map((type, nth) => type.take(words[2 * nth], words[2 * nth + 1])) : [];
    result.store(RETURN_AREA, work(...values));
    return RETURN_AREA;
  };
}

/** The text as a C string, which the engine will free. */
function toCString(text) {
  engine.withUtf8(text, (address, length) => copyOf(address, length + 1));
  return allocations.pop();
}

const fromCString = (address) => engine.decode(address, engine.call("strlen", address));
const encode = (text) => engine.withUtf8(text.toWellFormed(), (at, length) => bytes.slice(at, at + length));
const decode = (array) => engine.decode(engine.addressOf(array), array.length);

module.exports = { imports, exported, toCString, fromCString, encode, decode };
