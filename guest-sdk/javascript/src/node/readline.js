// `node:readline`, for reading a stream line by line. There is no terminal.
"use strict";
const EventEmitter = require("events");
const { StringDecoder } = require("string_decoder/");
const { withMissing } = require("../failure");

class Interface extends EventEmitter {
  #input;
  #isClosed = false;

  constructor(input) {
    super();
    const decoder = new StringDecoder("utf8");
    let rest = "";
    const add = (text, isLast) => {
      // A carriage return at the very end may be half of a line ending.
      const lines = (rest + text).split(isLast ? /\r\n|\n|\r/ : /\r\n|\n|\r(?!$)/);
      rest = isLast && lines.at(-1) ? "" : lines.pop();
      for (const line of lines) if (!this.#isClosed) this.emit("line", line);
      if (isLast) this.close();
    };
    this.#input = input;
    input.on("data", (piece) => add(typeof piece === "string" ? piece : decoder.write(piece), false));
    input.on("end", () => add(decoder.end(), true));
    input.on("error", (error) => this.emit("error", error));
  }
  close() {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#input.pause();
    this.emit("close");
  }
  async *[Symbol.asyncIterator]() {
    let [lines, failure, wake] = [[], undefined, () => {}];
    this.on("line", (line) => lines.push(line) === 1 && (this.#input.pause(), wake()));
    this.on("error", (error) => wake((failure = error)));
    this.on("close", () => wake());
    while (lines.length > 0 || !this.#isClosed) {
      if (failure) throw failure;
      if (lines.length === 0) await new Promise((resume) => ((wake = resume), this.#input.resume()));
      const batch = lines;
      lines = [];
      yield* batch;
    }
  }
}
withMissing(Interface.prototype, "readline's ", "question prompt", "nobody is at a terminal");

module.exports = { Interface, createInterface: (options) => new Interface(options.input ?? options) };
