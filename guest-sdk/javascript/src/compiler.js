// Compiles a program's files to bytecode. None of its code runs.
"use strict";
const acorn = require("acorn/dist/acorn");
const sucrase = require("sucrase/dist/index");
const engine = require("./engine");
const { decode } = require("./host");
const modules = require("./modules");

const [MODULE, COMPILE_ONLY, WRITE_BYTECODE] = [1, 1 << 5, 1];
/** A script's last expression is assigned to this global. */
const RESULT = "__neuronResult";
const LOOKS_LIKE_A_MODULE = /^\s*(import\s*[\w{*"']|export\s|await\s)|=\s*await\s|import\.meta/m;

/** Sucrase keeps every line in its place, so errors need no source map. */
function stripTypes(source) {
  const { code } = sucrase.transform(source, { transforms: ["typescript"], disableESTransforms: true });
  // It drops a namespace whole, which is right only for one that holds nothing but types.
  const namespace = /^([ \t]*)(?:export\s+)?namespace\s+[\w$.]+\s*\{(.*\}\s*$|[^]*?^\1\})/gm;
  for (const { index, 2: body } of source.matchAll(namespace)) {
    const line = source.slice(0, index).split("\n").length;
    if (
      /\bexport\s+(const|let|var|function|async|class|abstract|enum)\b/.test(body) &&
      !/\bnamespace\b/.test(code.split("\n")[line - 1])
    ) {
      throw Object.assign(
        new SyntaxError("a namespace with values is not supported; use an object or a module"),
        { loc: { line } },
      );
    }
  }
  return code;
}

function keepLastValue(code) {
  const leniently = {
    allowImportExportEverywhere: true,
    allowAwaitOutsideFunction: true,
    allowReturnOutsideFunction: true,
  };
  let statements;
  try {
    statements = acorn.parse(code, { ecmaVersion: "latest", ...leniently }).body;
  } catch {
    // The engine has the last word on syntax.
    return code;
  }
  const last = statements.findLast((it) => it.type !== "EmptyStatement");
  if (last?.type !== "ExpressionStatement") return code;
  const end = code[last.end - 1] === ";" ? last.end - 1 : last.end;
  return `${code.slice(0, last.start)};globalThis.${RESULT}=(${code.slice(last.start, end)})${code.slice(end)}`;
}

function toBytecode(code, name, flags) {
  const compiled = engine.evaluateToBits(code, name, flags | COMPILE_ONLY);
  const address = engine.call("JS_WriteObject", engine.context, engine.LENGTH, compiled, WRITE_BYTECODE);
  if (address === 0) engine.rethrow();
  return engine.bytes.slice(address, address + engine.view.getUint32(engine.LENGTH, true));
}

/** As in Node, a file is CommonJS unless it can only be an ES module. */
function compileCode(code, name) {
  let asCommonJs;
  try {
    if (!/\.m[jt]s$/.test(name)) {
      const wrapped = `(function (exports, require, module, __filename, __dirname) {${code}\n})`;
      return { isModule: false, bytecode: toBytecode(wrapped, name, 0) };
    }
  } catch (error) {
    asCommonJs = error;
  }
  try {
    return {
      isModule: true,
      hasMeta: code.includes("import.meta"),
      bytecode: toBytecode(code, name, MODULE),
    };
  } catch (error) {
    throw !asCommonJs || error.specifier || LOOKS_LIKE_A_MODULE.test(code) ? error : asCommonJs;
  }
}

function lineOf(error, source) {
  if (error.specifier)
    return (
      source.split("\n").findIndex((line) => line.includes(error.specifier) && /import|from/.test(line)) + 1
    );
  return error.loc?.line ?? /:(\d+)(?::\d+)?\)?$/m.exec(error.stack)?.[1] ?? 1;
}

/** A file's entry in the program. One that cannot be compiled fails when it is imported. */
function compileFile(path, name, text, isScript) {
  const source = decode(text)
    .replace(/^\uFEFF/, "")
    .replace(/^#!/, "//");
  try {
    const code = path.endsWith("ts") ? stripTypes(source) : source;
    return { name, ...compileCode(isScript ? keepLastValue(code) : code, name) };
  } catch (error) {
    const message = error.message.replace(/ \(\d+:\d+\)$/, "");
    return { name, fault: { name: error.name, message, place: `${name}:${lineOf(error, source)}` } };
  }
}

/** The program, and the report: the first fault that a neuron's imports reach, or null. */
function compile(sources, request) {
  const { main, entry, file_name: scriptName } = JSON.parse(request);
  const [files, imported] = [Object.create(null), new Map()];
  for (const { name: path } of sources) files[path] = {};
  for (const { name: path, text } of sources) {
    const isScript = path === main && entry === undefined;
    imported.set(path, modules.noteImports(files, path));
    files[path] = compileFile(path, isScript ? scriptName : path, text, isScript);
  }
  const reached = new Set([main]);
  for (const path of reached) imported.get(path).forEach((next) => reached.add(next));
  // As in Node, a script's syntax error is raised when it runs.
  const fault = entry && [...reached].map((path) => files[path].fault).find(Boolean);
  const report = fault ? { message: `${fault.place}: ${fault.message}`, hint: "correct that line" } : null;
  return [modules.pack({ main, entry, files }), JSON.stringify(report)];
}

module.exports = { compile, RESULT };
