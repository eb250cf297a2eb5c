// A compiled program, and how its files import one another and the built-in modules.
"use strict";
const nodePath = require("path-browserify");
const engine = require("./engine");
const { unsupported } = require("./failure");
const { encode, decode } = require("./host");
const builtins = require("./node/index");
const { stateOf } = require("./node/internals");

const { context } = engine;
const [MODULE, COMPILE_ONLY, READ_BYTECODE, REJECTED] = [1, 1 << 5, 1, 2];
/** The module that every import leads to while a file is only being compiled. */
const EMPTY = "node:internal/empty";

let program, bytecode;
/** While a file is being compiled: the program's files, its path, and the paths that it imports. */
let compiling;
/** By path: the bits of each ES module that has been read, and the `module` of each other file. */
const [esModules, commonJsModules] = [new Map(), new Map()];
const facades = new Map();
/** The modules that the engine compiles itself, once for each set of import attributes. */
const sources = new Map([[EMPTY, ""]]);

/** A program is the length of a JSON header, that header, and the bytecode of each file. */
function pack(header) {
  const pieces = [];
  let length = 0;
  for (const file of Object.values(header.files).filter((it) => it.bytecode)) {
    pieces.push(file.bytecode);
    file.bytecode = [length, file.bytecode.length];
    length += file.bytecode[1];
  }
  const text = encode(JSON.stringify(header));
  return Buffer.concat([new Uint8Array(Uint32Array.of(text.length).buffer), text, ...pieces]);
}

function unpack(packed) {
  const end = 4 + new DataView(packed.buffer).getUint32(0, true);
  bytecode = packed.subarray(end);
  return (program = JSON.parse(decode(packed.subarray(4, end))));
}

/** Makes an ES module of a value, with the value as its default export and its keys as the rest. */
function defineFacade(name, value) {
  if (facades.has(name)) return name;
  const keys =
    Object(value) === value && !Array.isArray(value)
      ? Object.keys(value).filter((key) => key !== "default")
      : [];
  const named = keys
    .map((key) => JSON.stringify(key))
    .map((key, nth) => `const _${nth} = value[${key}]; export { _${nth} as ${key} };`);
  const source = `const { value } = import.meta; export default value; ${named.join("")}`;
  const bits = engine.evaluateToBits(source, name, MODULE | COMPILE_ONLY);
  metaOf(bits).value = value;
  facades.set(name, bits);
  return name;
}

const addressOf = (bits) => Number(bits & 0xffffffffn);
const metaOf = (bits) => engine.callForValue("JS_GetImportMeta", context, addressOf(bits));
const namespaceOf = (bits) => engine.callForValue("JS_GetModuleNamespace", context, addressOf(bits));

/** Links and runs a module. The promise settles when its top-level `await`s are over. */
function evaluate(bits) {
  if (engine.call("JS_ResolveModule", context, bits) < 0) engine.rethrow();
  return engine.callForValue("JS_EvalFunction", context, engine.callForBits("JS_DupValue", context, bits));
}

/** What an import in the file `from` means: `{ builtin }`, `{ json }` or `{ path }`. */
function resolve(files, from, specifier) {
  const fail = (error) => Object.assign(error, { specifier, code: "MODULE_NOT_FOUND" });
  const bare = specifier.replace(/^node:/, "");
  if (Object.hasOwn(builtins.modules, bare)) return { builtin: bare };
  if (bare !== specifier || builtins.isMissing(bare))
    throw fail(unsupported(`the module \`${specifier}\``, builtins.adviceFor(bare)));
  if (!/^(\.|\/|file:)/.test(specifier)) {
    throw fail(
      new Error(
        `cannot import \`${specifier}\`: npm packages are not supported; use the built-in modules, such as node:fs, or fetch`,
      ),
    );
  }
  const path = specifier.startsWith("/") ? specifier : nodePath.join(nodePath.dirname(from), specifier);
  if (path.endsWith(".json")) return { json: path };
  const spellings = [
    ...["", ".js", ".ts", "/index.js", "/index.ts"].map((ending) => path + ending),
    path.replace(/js$/, "ts"),
  ];
  const found = spellings.map(nodePath.normalize).find((it) => Object.hasOwn(files, it));
  if (found) return { path: found };
  throw fail(
    new Error(
      `cannot find the module \`${specifier}\`; a module must lie beside or beneath the main file, and be named in a plain string`,
    ),
  );
}

/** Has imports be checked, and not loaded. The list gets the paths that `from` imports. */
function noteImports(files, from) {
  compiling = { files, from, imported: [] };
  return compiling.imported;
}

/** The engine's hook for an import. It reads the module, and returns the name that it has. */
function normalize(fromName, specifier) {
  if (compiling) {
    const { path } = resolve(compiling.files, compiling.from, specifier);
    if (path) compiling.imported.push(path);
    return EMPTY;
  }
  const from =
    Object.hasOwn(program.files, fromName) && fromName !== program.files[program.main].name
      ? fromName
      : program.main;
  const { builtin, json, path } = resolve(program.files, from, specifier);
  if (builtin) return defineFacade(`node:${builtin}`, builtins.modules[builtin]);
  if (json) {
    const name = `node:internal/json/${json}`;
    sources.set(name, `export default JSON.parse(${JSON.stringify(JSON.stringify(readJson(json)))});`);
    return name;
  }
  if (!program.files[path].isModule) return defineFacade(`node:internal/${path}`, requireFile(path));
  readModule(path);
  return program.files[path].name;
}

/** Where a file seems to be. A script's modules lie beside it. */
function locationOf(path) {
  const main = nodePath.resolve(program.files[program.main].name);
  return path === program.main ? main : nodePath.resolve(main, "..", path);
}

/** JSON is data, so it is read like any other file, under the call's capabilities. */
const readJson = (path) => JSON.parse(builtins.modules.fs.readFileSync(locationOf(path), "utf8"));

function read(path) {
  const { fault, bytecode: place } = program.files[path];
  if (fault) {
    const error = new (fault.name === "SyntaxError" ? SyntaxError : Error)(fault.message);
    throw Object.assign(error, { stack: `    at ${fault.place}` });
  }
  return engine.callForBits(
    "JS_ReadObject",
    context,
    engine.addressOf(bytecode) + place[0],
    place[1],
    READ_BYTECODE,
  );
}

function readModule(path) {
  if (esModules.has(path)) return esModules.get(path);
  // Reading it reads what it imports, which may import it in turn.
  esModules.set(path, undefined);
  const bits = read(path);
  esModules.set(path, bits);
  if (program.files[path].hasMeta) {
    const filename = locationOf(path);
    const url = builtins.modules.url.pathToFileURL(filename).href;
    Object.assign(metaOf(bits), {
      url,
      filename,
      dirname: nodePath.dirname(filename),
      main: isMainScript(path),
    });
  }
  return bits;
}

const isMainScript = (path) => path === program.main && program.entry === undefined;

function requireFile(path) {
  if (program.files[path].isModule) {
    const bits = readModule(path);
    const promise = evaluate(bits);
    const { state, value } = stateOf(promise);
    if (state !== REJECTED) return namespaceOf(bits);
    promise.catch(() => {});
    throw value;
  }
  if (!commonJsModules.has(path)) {
    const start = engine.callForValue("JS_EvalFunction", context, read(path));
    const module = { exports: {}, filename: locationOf(path) };
    commonJsModules.set(path, module);
    start.call(
      module.exports,
      module.exports,
      requireFrom(path),
      module,
      module.filename,
      nodePath.dirname(module.filename),
    );
  }
  return commonJsModules.get(path).exports;
}

function requireFrom(from) {
  function require(specifier) {
    const { builtin, json, path } = resolve(program.files, from, String(specifier));
    return builtin ? builtins.modules[builtin] : json ? readJson(json) : requireFile(path);
  }
  require.main = program.entry === undefined ? commonJsModules.get(program.main) : undefined;
  return require;
}

/** Starts the main file. Gives a function for its exports, and for an ES module its promise. */
function startMain() {
  if (!program.files[program.main].isModule) {
    const exports = requireFile(program.main);
    return { exports: () => exports };
  }
  const bits = readModule(program.main);
  return { promise: evaluate(bits), exports: () => namespaceOf(bits) };
}

const mainLocation = () => locationOf(program.main);
builtins.modules.module.createRequire = () => requireFrom(program.main);
// An import copies a module's values, and those of `process` belong to the call.
for (const [name, value] of Object.entries(builtins.modules))
  if (name !== "process") defineFacade(`node:${name}`, value);
facades.forEach(evaluate);

module.exports = { pack, unpack, noteImports, normalize, sources, startMain, mainLocation };
