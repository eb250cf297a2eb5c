// What only a script has: arguments, standard input and an exit status.
"use strict";
const { Readable } = require("readable-stream/lib/ours/browser");
const process = require("./process");

let unread = "";

/** What is left of standard input. An empty one would mislead a script that was meant to get it. */
function takeInput() {
  if (unread === null) throw new Error("standard input was not passed to the script; add --stdin");
  const bytes = Buffer.from(unread);
  unread = "";
  return bytes;
}

let stdin;
function read() {
  this.push(takeInput());
  this.push(null);
}
Object.defineProperty(process, "stdin", {
  get: () => (stdin ??= Object.assign(new Readable({ read }), { fd: 0 })),
  configurable: true,
  enumerable: true,
});

function startScript(filename, { args = [], stdin = "" }) {
  process.argv.push(filename, ...args);
  unread = stdin;
}

function finishScript() {
  process.emit("exit", process.exitCode ?? 0);
  process.removeAllListeners("exit");
  if (process.exitCode) process.exit();
}

module.exports = { startScript, finishScript, takeInput };
