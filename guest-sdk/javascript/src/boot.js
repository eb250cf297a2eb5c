// The first code that the engine evaluates. It loads the rest of the runtime, and returns the
// handler through which WebAssembly calls JavaScript. The toolchain's `glue.rs` is the other side.
function boot(names, native, memory) {
  "use strict";
  const [NUMBER, RESULT, ARGUMENTS, CONTEXT, LENGTH] = [1024, 1032, 1040, 1280, 1312];
  /** Where the host writes an import's result, and reads that of an export. */
  const RETURN_AREA = 2048;
  const [VALUE_OF_BITS, BITS_OF_VALUE] = [-1, -2];
  const EXCEPTION_TAG = 6n;
  // The buffer starts 8 bytes before address 0.
  const view = new DataView(memory, 8);
  const bytes = new Uint8Array(memory, 8);
  const context = view.getUint32(CONTEXT, true);
  const numbers = Object.fromEntries(names.functions.map((name, nth) => [name, names.first + nth]));

  /** Calls a function by its number. An argument is a 32-bit number, or a BigInt for 64 bits. */
  function invoke(number, args) {
    for (let nth = 0; nth < args.length; nth++) {
      const at = ARGUMENTS + 8 * nth;
      if (typeof args[nth] === "bigint") {
        view.setBigInt64(at, args[nth], true);
      } else {
        view.setUint32(at, args[nth], true);
        view.setUint32(at + 4, 0, true);
      }
    }
    view.setInt32(NUMBER, number, true);
    return native();
  }

  // To the engine's C functions a JavaScript value is 64 bits, which hold a counted reference.
  const engine = {
    view,
    bytes,
    context,
    invoke,
    RESULT,
    LENGTH,
    RETURN_AREA,
    /** Calls a C function that returns a number, an address or nothing. */
    call(name, ...args) {
      invoke(numbers[name], args);
      return view.getInt32(RESULT, true);
    },
    /** Calls a C function that returns a value, and gives its bits, or throws its exception. */
    callForBits(name, ...args) {
      invoke(numbers[name], args);
      const bits = view.getBigInt64(RESULT, true);
      if (bits >> 32n === EXCEPTION_TAG) engine.rethrow();
      return bits;
    },
    callForValue: (name, ...args) => invoke(VALUE_OF_BITS, [engine.callForBits(name, ...args)]),
    rethrow() {
      throw engine.callForValue("JS_GetException", context);
    },
    /** The bits are valid for as long as the caller holds the value. */
    bitsOf(value) {
      view.setInt32(NUMBER, BITS_OF_VALUE, true);
      native(value);
      return view.getBigInt64(RESULT, true);
    },
    decode: (address, length) => engine.callForValue("JS_NewStringLen", context, address, length),
    /** Gives `use` the address and the length of the text as UTF-8, which a NUL follows. */
    withUtf8(text, use) {
      const address = engine.call("JS_ToCStringLen2", context, LENGTH, engine.bitsOf(text), 0);
      if (address === 0) engine.rethrow();
      try {
        return use(address, view.getUint32(LENGTH, true));
      } finally {
        engine.call("JS_FreeCString", context, address);
      }
    },
    /** Where a `Uint8Array` lies in memory. */
    addressOf: (array) => engine.call("JS_GetUint8Array", context, LENGTH, engine.bitsOf(array)),
    evaluateToBits: (source, name, flags) =>
      engine.withUtf8(name, (file) =>
        engine.withUtf8(source, (text, length) =>
          engine.callForBits("JS_Eval", context, text, length, file, flags),
        ),
      ),
    evaluate: (source, name) => invoke(VALUE_OF_BITS, [engine.evaluateToBits(source, name, 0)]),
  };

  // What the libraries import by name. Sucrase needs the last three only for what we leave off.
  const ALIASES = {
    "@noble/hashes/crypto": "@noble/hashes/crypto.js",
    "abort-controller": "runtime/web/events.js",
    buffer: "buffer/index.js",
    events: "events/events.js",
    "process/": "runtime/node/process.js",
    "punycode/": "punycode/punycode.js",
    "safe-buffer": "buffer/index.js",
    "string_decoder/": "string_decoder/lib/string_decoder.js",
    "webidl-conversions": "webidl-conversions/lib/index.js",
  };
  // By file, the text that stands in for what only an engine knows, and what replaces it.
  const INTERNALS = 'require("runtime/node/internals")';
  const REPAIRS = {
    "node-inspect-extracted/dist/inspect.js": [
      ["getPromiseDetails:()=>[g,void 0]", `getPromiseDetails:${INTERNALS}.promiseDetails(g,h)`],
      ["previewEntries:t=>[[],!1]", `previewEntries:${INTERNALS}.previewEntries`],
    ],
  };
  const loaded = {
    "runtime/engine.js": { exports: engine },
    "sucrase/dist/Options.js": { exports: { validateOptions() {} } },
    "sucrase/dist/computeSourceMap.js": { exports: {} },
    "sucrase/dist/util/formatTokens.js": { exports: {} },
  };
  let files;

  /** CommonJS's `require`, for the runtime and its libraries. It works only while they load. */
  function load(from, wanted) {
    const parts = wanted.startsWith(".") ? from.split("/").slice(0, -1) : [];
    for (const part of (ALIASES[wanted] ?? wanted).split("/")) {
      if (part === "..") parts.pop();
      else if (part !== ".") parts.push(part);
    }
    const spellings = ["", ".js", "/index.js"].map((ending) => parts.join("/") + ending);
    const name = spellings.find((name) => name in loaded || name in files);
    if (name === undefined) throw new Error(`${from} needs ${wanted}`);
    if (!(name in loaded)) {
      const module = (loaded[name] = { exports: {} });
      const text = (REPAIRS[name] ?? []).reduce((text, repair) => text.replace(...repair), files[name]);
      const code = name.endsWith(".json") ? `module.exports = ${text}` : text;
      const start = engine.evaluate(
        `(function (module, exports, require) {${code}\n})`,
        `node:internal/${name}`,
      );
      start.call(module.exports, module, module.exports, (wanted) => load(name, wanted));
    }
    return loaded[name].exports;
  }

  const argument = (nth) => view.getUint32(ARGUMENTS + 8 * nth, true);
  let handlers;

  function loadRuntime() {
    handlers = [];
    const [request, length] = [argument(0), argument(1)];
    const start = engine.call("strlen", request) + 1;
    const data = JSON.parse(engine.decode(request + start, length - start));
    engine.call("free", request);
    ({ files, world: engine.world } = data);
    const { callbacks, exports } = load("", "runtime/main.js");
    handlers = [
      ...names.callbacks.map((name) => callbacks[name]),
      ...engine.world.exports.map(({ name }) => exports[name]),
    ];
    files = {};
    return exports.warm();
  }

  /** If the runtime does not load, this lays out the failure that `host.js` would. */
  function start() {
    try {
      return loadRuntime();
    } catch (error) {
      const message = `${error}\n${error.stack}`;
      const text = engine.call("JS_ToCStringLen2", context, LENGTH, engine.bitsOf(message), 0);
      new Uint32Array(memory, 8 + RETURN_AREA, 8).set([1, 0, text, view.getUint32(LENGTH, true), 0, 0, 0, 0]);
      return RETURN_AREA;
    }
  }

  return () => {
    view.setUint32(
      RESULT,
      handlers ? (handlers[view.getInt32(NUMBER, true)]?.(argument) ?? 0) : start(),
      true,
    );
  };
}
