// The synchronous functions of `node:fs`, by their names without `Sync`.
"use strict";
const nodePath = require("path-browserify");
const { unsupported, unwrap } = require("../failure");
const { imports } = require("../host");
const { url } = require("../web/url");
const { toBytes, fromBytes } = require("./buffer");
const process = require("./process");
const { takeInput } = require("./script");

const { files, file, system } = imports;
const PIECE_BYTES = 1 << 20;
const ERRORS = {
  "not-found": ["ENOENT", 2, "no such file or directory"],
  "already-exists": ["EEXIST", 17, "file already exists"],
  "not-a-directory": ["ENOTDIR", 20, "not a directory"],
  "is-a-directory": ["EISDIR", 21, "illegal operation on a directory"],
  "not-empty": ["ENOTEMPTY", 39, "directory not empty"],
  "bad-descriptor": ["EBADF", 9, "bad file descriptor"],
  // These keep the host's own words.
  refused: ["EACCES", 13],
  permission: ["EACCES", 13],
  invalid: ["EINVAL", 22],
};
const OPEN_MODES = {
  r: ["read"],
  w: ["write", "create", "truncate"],
  a: ["write", "append", "create"],
  x: ["exclusive"],
  "+": ["read", "write"],
  s: [],
};
const DEVICES = { "/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2 };

function systemError({ kind, message }, syscall, path) {
  const [code, number, words = message] = ERRORS[kind] ?? ["EIO", 5];
  const error = new Error(`${code}: ${words}, ${syscall}${path === undefined ? "" : ` '${path}'`}`);
  return Object.assign(error, { errno: -number, code, syscall }, path === undefined ? {} : { path });
}
const checked = (result, syscall, path) => unwrap(result, (error) => systemError(error, syscall, path));

function textOf(path) {
  if (path instanceof URL) return url.fileURLToPath(path);
  if (typeof path === "string" || Buffer.isBuffer(path)) return String(path);
  throw Object.assign(
    new TypeError(`The "path" argument must be a string, a Buffer or a URL, not ${typeof path}`),
    { code: "ERR_INVALID_ARG_TYPE" },
  );
}

/** `..` stays, since only the host knows where a link before it leads. `~` is as in a manifest. */
function absolute(given) {
  const path = textOf(given);
  if (path === "~" || path.startsWith("~/")) return process.env.HOME + path.slice(1);
  return path === "" || path.startsWith("/") ? path : `${process.cwd()}/${path}`;
}

const optionsOf = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));

class Kind {
  #type;
  constructor(mode) {
    this.#type = mode >> 12;
  }
  isFile() {
    return this.#type === 0o10;
  }
  isDirectory() {
    return this.#type === 0o04;
  }
  isSymbolicLink() {
    return this.#type === 0o12;
  }
  isFIFO() {
    return this.#type === 0o01;
  }
  isSocket() {
    return this.#type === 0o14;
  }
  isCharacterDevice() {
    return this.#type === 0o02;
  }
  isBlockDevice() {
    return this.#type === 0o06;
  }
}
class Dirent extends Kind {}
class Stats extends Kind {
  constructor({ mode, inode, links, size, accessed, modified, changed }) {
    super(mode);
    Object.assign(this, { mode, ino: inode, nlink: links, size });
    // Node too gives the time of the last change where a file system has no time of birth.
    for (const [name, time] of Object.entries({
      atime: accessed,
      mtime: modified,
      ctime: changed,
      birthtime: changed,
    })) {
      Object.assign(this, { [`${name}Ms`]: time / 1e6, [name]: new Date(Math.round(time / 1e6)) });
    }
  }
}

const statAs =
  (tag, syscall) =>
  (path, { throwIfNoEntry = true, bigint } = {}) => {
    if (bigint) throw unsupported(`the option \`bigint\` of \`${syscall}\``);
    const result = system.stat({ tag, value: absolute(path) });
    if (!throwIfNoEntry && ["not-found", "not-a-directory"].includes(result.value.error?.kind))
      return undefined;
    return new Stats(checked(result, syscall, path));
  };
const [stat, lstat] = [statAs("path", "stat"), statAs("link", "lstat")];
const IF_THERE = { throwIfNoEntry: false };

/** By descriptor, the host's handle and the path. */
const descriptors = new Map();
let lastDescriptor = 2;

function opened(fd, syscall) {
  if (!descriptors.has(fd)) throw systemError({ kind: "bad-descriptor" }, syscall);
  return descriptors.get(fd);
}

function open(path, flags, mode) {
  if (Object.hasOwn(DEVICES, path)) return DEVICES[path];
  if (!/^[rwa][xs+]*$/.test((flags ??= "r")))
    throw new TypeError(`The flags '${flags}' are not supported; use letters, such as 'w+'`);
  const isNew = mode !== undefined && flags[0] !== "r" && !stat(path, IF_THERE);
  const handle = checked(
    files.open(
      absolute(path),
      [...flags].flatMap((letter) => OPEN_MODES[letter]),
    ),
    "open",
    path,
  );
  descriptors.set(++lastDescriptor, { handle, path });
  if (isNew) chmod(path, modeOf(mode) & ~0o022);
  return lastDescriptor;
}

function close(fd) {
  if (fd <= 2) return;
  file.drop(opened(fd, "close").handle);
  descriptors.delete(fd);
}

/** Does `work` at a position, if there is one, and then goes back. */
function at(fd, position, syscall, work) {
  const { handle } = opened(fd, syscall);
  if ((position ?? -1) < 0) return work(handle);
  const seek = (tag, value) => checked(file.seek(handle, { tag, value }), syscall);
  const before = seek("current", 0);
  seek("start", position);
  try {
    return work(handle);
  } finally {
    seek("start", before);
  }
}

let input;
function readPiece(fd, most, position) {
  if (fd !== 0)
    return at(fd, position, "read", (handle) =>
      checked(file.read(handle, Math.min(most, PIECE_BYTES)), "read"),
    );
  const piece = (input ??= takeInput()).subarray(0, most);
  input = input.subarray(most);
  return piece;
}

function read(fd, buffer, ...rest) {
  const target = toBytes(buffer);
  const given =
    typeof rest[0] === "object" ? (rest[0] ?? {}) : { offset: rest[0], length: rest[1], position: rest[2] };
  const { offset = 0, length = target.length - offset, position } = given;
  let count = 0;
  while (count < length) {
    const piece = readPiece(fd, length - count, (position ?? -1) < 0 ? null : Number(position) + count);
    if (piece.length === 0) break;
    target.set(piece, offset + count);
    count += piece.length;
  }
  return count;
}

function write(fd, data, ...rest) {
  const isText = typeof data === "string";
  const given =
    typeof rest[0] === "object" ? (rest[0] ?? {}) : { offset: rest[0], length: rest[1], position: rest[2] };
  const bytes = isText
    ? toBytes(data, rest[1])
    : toBytes(data)
        .subarray(given.offset ?? 0)
        .subarray(0, given.length ?? undefined);
  if (fd === 1 || fd === 2) {
    process[fd === 1 ? "stdout" : "stderr"].write(bytes);
    return bytes.length;
  }
  at(fd, isText ? rest[0] : given.position, "write", (handle) => {
    for (let done = 0; done < bytes.length; done += PIECE_BYTES)
      checked(file.write(handle, bytes.subarray(done, done + PIECE_BYTES)), "write");
  });
  return bytes.length;
}

function withFile(target, flags, mode, work) {
  if (typeof target === "number") return work(target);
  const fd = open(target, flags, mode);
  try {
    return work(fd);
  } finally {
    close(fd);
  }
}

function* piecesOf(fd) {
  for (let piece; (piece = readPiece(fd, PIECE_BYTES)).length > 0;) yield piece;
}

function readFile(target, options) {
  const { encoding, flag } = optionsOf(options);
  return fromBytes(Buffer.concat(withFile(target, flag, undefined, (fd) => [...piecesOf(fd)])), encoding);
}

const writerWith = (usualFlag) => (target, data, options) => {
  const { encoding, flag = usualFlag, mode } = optionsOf(options);
  const bytes = toBytes(data, encoding);
  withFile(target, flag, mode, (fd) => write(fd, bytes));
};

function readdir(given, options) {
  const { recursive, withFileTypes } = optionsOf(options);
  const [found, pending] = [[], [""]];
  for (const inner of pending) {
    const parentPath = inner ? nodePath.join(textOf(given), inner) : textOf(given);
    for (const name of checked(files.listDir(absolute(parentPath)), "scandir", parentPath)) {
      const about = (recursive || withFileTypes) && lstat(`${parentPath}/${name}`);
      const path = inner ? `${inner}/${name}` : name;
      found.push(
        withFileTypes ? Object.assign(new Dirent(about.mode), { name, parentPath, path: parentPath }) : path,
      );
      if (recursive && about.isDirectory()) pending.push(path);
    }
  }
  return found;
}

/** The first directory on the way to `path` that is not there, spelled as `path` begins. */
function firstMissing(path) {
  const isMissing = (it) => system.stat({ tag: "path", value: absolute(it) }).value.error?.kind === "not-found";
  let missing;
  for (let at = textOf(path); at !== missing && isMissing(at); at = nodePath.dirname(at)) missing = at;
  return missing;
}

function mkdir(path, options) {
  const recursive = Boolean(options?.recursive);
  const mode = typeof options === "object" ? options?.mode : options;
  const first = recursive ? firstMissing(path) : undefined;
  checked(files.mkdir(absolute(path), recursive, recursive), "mkdir", path);
  if (mode !== undefined && (first || !recursive)) chmod(path, modeOf(mode) & ~0o022);
  return first;
}

/** The host removes a file or a directory alike, so the kind is checked here. */
function removeAs(path, syscall, isDirectory) {
  const about = system.stat({ tag: "link", value: absolute(path) });
  if (about.tag === "ok" && new Kind(about.value.mode).isDirectory() !== isDirectory) {
    throw systemError({ kind: isDirectory ? "not-a-directory" : "is-a-directory" }, syscall, path);
  }
  checked(files.remove(absolute(path)), syscall, path);
}

function rm(path, { recursive = false, force = false } = {}) {
  const about = lstat(path, { throwIfNoEntry: !force });
  const isTree = recursive && Boolean(about?.isDirectory());
  if (isTree) readdir(path).forEach((name) => rm(`${textOf(path)}/${name}`, { recursive }));
  if (about) removeAs(path, "rm", isTree);
}

const modeOf = (mode) => (typeof mode === "string" ? parseInt(mode, 8) : mode);
const chmod = (path, mode) =>
  checked(system.setMode({ tag: "path", value: absolute(path) }, modeOf(mode) & 0o7777), "chmod", path);

function copyFile(source, target, flags = 0) {
  const { mode } = stat(source);
  // Reading it whole first keeps a file that is copied onto itself.
  writerWith(flags & 1 ? "wx" : "w")(target, readFile(source));
  if (stat(target).mode !== mode) chmod(target, mode);
}

function cp(source, target, options = {}) {
  const { recursive, force = true, errorOnExist, filter } = options;
  if (options.preserveTimestamps) throw unsupported("the option `preserveTimestamps` of `cp`");
  const isWanted = !filter || filter(textOf(source), textOf(target));
  if (isWanted instanceof Promise) throw unsupported("an asynchronous `filter` of `cp`");
  if (!isWanted) return;
  if (!options.dereference && lstat(source).isSymbolicLink())
    throw unsupported(`copying the link \`${source}\``, "`dereference: true` copies what it leads to");
  if (stat(source).isDirectory()) {
    if (!recursive) throw systemError({ kind: "is-a-directory" }, "cp", source);
    const names = readdir(source);
    mkdir(target, { recursive });
    names.forEach((name) =>
      cp(nodePath.join(textOf(source), name), nodePath.join(textOf(target), name), options),
    );
  } else if (force || errorOnExist || !stat(target, IF_THERE)) {
    if (!stat(target, IF_THERE)) mkdir(nodePath.dirname(textOf(target)), { recursive: true });
    copyFile(source, target, force ? 0 : 1);
  }
}

const ftruncate = (fd, size = 0) => checked(file.setSize(opened(fd, "ftruncate").handle, size), "ftruncate");

const operations = {
  open,
  close,
  read,
  write,
  readFile,
  readdir,
  mkdir,
  rm,
  stat,
  lstat,
  chmod,
  copyFile,
  cp,
  ftruncate,
  writeFile: writerWith("w"),
  appendFile: writerWith("a"),
  unlink: (path) => removeAs(path, "unlink", false),
  rmdir: (path, options) => (options?.recursive ? rm(path, options) : removeAs(path, "rmdir", true)),
  rename: (source, target) =>
    checked(files.rename(absolute(source), absolute(target), true), "rename", source),
  access: (path, mode = 0) => checked(system.access(absolute(path), mode), "access", path),
  truncate: (path, size) => withFile(path, "r+", undefined, (fd) => ftruncate(fd, size)),
  fstat: (fd) => stat(opened(fd, "fstat").path),
  fsync: (fd) => void opened(fd, "fsync"),
  mkdtemp(prefix) {
    const path = prefix + imports.random.getRandomBytes(3).toHex();
    mkdir(path, 0o700);
    return path;
  },
};
/** A refusal is thrown: "no" would be a wrong answer about a file that may well be there. */
const exists = (path) => typeof (path ?? 0) !== "number" && path !== "" && stat(path, IF_THERE) !== undefined;

module.exports = { operations, exists, optionsOf, Stats, Dirent };
