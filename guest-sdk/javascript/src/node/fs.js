// `node:fs` and `node:fs/promises`. The work is done at once, and only its outcome waits.
"use strict";
const { Readable, Writable } = require("readable-stream/lib/ours/browser");
const { withMissing } = require("../failure");
const { operations, exists, optionsOf, Stats, Dirent } = require("./files");
const { createInterface } = require("./readline");

const MISSING = "symlink link readlink realpath utimes chown opendir glob statfs";
const constants = { F_OK: 0, R_OK: 4, W_OK: 2, X_OK: 1, COPYFILE_EXCL: 1 };

/** Calls `done` with what `work` threw, or with null. */
function report(done, work) {
  let error = null;
  try {
    work();
  } catch (thrown) {
    error = thrown;
  }
  done(error);
}

function createReadStream(path, options) {
  const { encoding, flags, start, end = Infinity, highWaterMark = 64 << 10 } = optionsOf(options);
  let [fd, position] = [options?.fd, start ?? 0];
  return new Readable({
    encoding,
    highWaterMark,
    construct: (done) => report(done, () => (fd ??= operations.open(path, flags))),
    read(size) {
      const buffer = Buffer.alloc(Math.max(0, Math.min(size, end + 1 - position)));
      const count = operations.read(fd, buffer, { position: start === undefined ? null : position });
      position += count;
      this.push(count > 0 ? buffer.subarray(0, count) : null);
    },
    destroy: (error, done) =>
      report(
        (failed) => done(error ?? failed),
        () => fd && operations.close(fd),
      ),
  });
}

function createWriteStream(path, options) {
  const { encoding = "utf8", flags = "w", mode, start } = optionsOf(options);
  let [fd, position] = [options?.fd, start];
  function write(bytes) {
    stream.bytesWritten += operations.write(fd, bytes, { position });
    if (position !== undefined) position += bytes.length;
  }
  const stream = new Writable({
    defaultEncoding: encoding,
    construct: (done) => report(done, () => (fd ??= operations.open(path, flags, mode))),
    write: (bytes, _, done) => report(done, () => write(bytes)),
    destroy: (error, done) =>
      report(
        (failed) => done(error ?? failed),
        () => fd && operations.close(fd),
      ),
  });
  return Object.assign(stream, { path, bytesWritten: 0, close: (done) => stream.end(done) });
}

function fileHandle(fd) {
  const bound =
    (name) =>
    async (...args) =>
      operations[name](fd, ...args);
  const handle = { fd, stat: bound("fstat"), truncate: bound("ftruncate"), sync: bound("fsync") };
  for (const name of ["readFile", "writeFile", "appendFile"]) handle[name] = bound(name);
  let isOpen = true;
  const lend = (options) => ((isOpen = false), { ...optionsOf(options), fd });
  return Object.assign(handle, {
    read: async (buffer, ...rest) => ({ bytesRead: operations.read(fd, buffer, ...rest), buffer }),
    write: async (buffer, ...rest) => ({ bytesWritten: operations.write(fd, buffer, ...rest), buffer }),
    createReadStream: (options) => createReadStream(null, lend(options)),
    createWriteStream: (options) => createWriteStream(null, lend(options)),
    readLines: (options) => createInterface({ input: handle.createReadStream(options) }),
    async close() {
      if (isOpen) operations.close(fd);
      isOpen = false;
    },
  });
}

const promises = { constants };
const fs = { constants, promises, Stats, Dirent, existsSync: exists, createReadStream, createWriteStream };
for (const [name, operation] of Object.entries(operations)) {
  fs[`${name}Sync`] = operation;
  promises[name] = async (...args) => operation(...args);
  fs[name] = (...args) => {
    const callback = args.pop();
    const buffer = name === "read" || name === "write" ? [args[1]] : [];
    let value;
    report(
      (error) => setImmediate(callback, error, value, ...buffer),
      () => (value = operation(...args)),
    );
  };
}
promises.open = async (...args) => fileHandle(operations.open(...args));

withMissing(fs, "fs.", `${MISSING} ${MISSING.replace(/\w+/g, "$&Sync")} watch watchFile`);
withMissing(promises, "fs.promises.", `${MISSING} watch`);

module.exports = fs;
