// `fetch`. The host judges and sends each request, also each one that follows a redirect.
"use strict";
const { unwrap } = require("../failure");
const { imports, encode } = require("../host");
const loop = require("../loop");
const { bytesOf } = require("./encoding");

const { tasks } = imports;
const PIECE_BYTES = 1 << 20;
const MOST_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
/** The host gives no reason phrase, so a response has the standard one. */
const REASONS = {
  200: "OK",
  201: "Created",
  202: "Accepted",
  204: "No Content",
  206: "Partial Content",
  301: "Moved Permanently",
  302: "Found",
  303: "See Other",
  304: "Not Modified",
  307: "Temporary Redirect",
  308: "Permanent Redirect",
  400: "Bad Request",
  401: "Unauthorized",
  403: "Forbidden",
  404: "Not Found",
  405: "Method Not Allowed",
  408: "Request Timeout",
  409: "Conflict",
  410: "Gone",
  422: "Unprocessable Entity",
  429: "Too Many Requests",
  500: "Internal Server Error",
  501: "Not Implemented",
  502: "Bad Gateway",
  503: "Service Unavailable",
  504: "Gateway Timeout",
};

const lower = (name) => String(name).toLowerCase();

class Headers {
  #values = new Map();

  constructor(given = []) {
    for (const [name, value] of Symbol.iterator in given ? given : Object.entries(given))
      this.append(name, value);
  }
  append(name, value) {
    this.#values.set(lower(name), [...(this.#values.get(lower(name)) ?? []), String(value).trim()]);
  }
  set(name, value) {
    this.delete(name);
    this.append(name, value);
  }
  delete(name) {
    this.#values.delete(lower(name));
  }
  get(name) {
    return this.#values.get(lower(name))?.join(", ") ?? null;
  }
  getSetCookie() {
    return [...(this.#values.get("set-cookie") ?? [])];
  }
  has(name) {
    return this.#values.has(lower(name));
  }
  *entries() {
    for (const name of [...this.#values.keys()].sort()) {
      for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name)]) yield [name, value];
    }
  }
  keys() {
    return this.entries().map(([name]) => name);
  }
  values() {
    return this.entries().map(([, value]) => value);
  }
  forEach(visit, self) {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }
  [Symbol.iterator]() {
    return this.entries();
  }
  [Symbol.for("nodejs.util.inspect.custom")](_, options, inspect) {
    return `Headers ${inspect(Object.fromEntries(this), options)}`;
  }
}

/** Each message's body: null, bytes, or something that yields them. */
const contents = new WeakMap();

class Message {
  #stream;
  bodyUsed = false;

  constructor(body, headers) {
    this.headers = new Headers(headers);
    const isBinary = ArrayBuffer.isView(body) || body instanceof ArrayBuffer;
    const isText = body != null && !isBinary && !body[Symbol.asyncIterator];
    const type = body instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
    if (isText && !this.headers.has("content-type"))
      this.headers.set("content-type", `${type};charset=UTF-8`);
    contents.set(this, isText ? encode(String(body)) : isBinary ? bytesOf(body).slice() : (body ?? null));
  }
  get body() {
    const content = contents.get(this);
    return (
      content && (this.#stream ??= ReadableStream.from(content instanceof Uint8Array ? [content] : content))
    );
  }
  async bytes() {
    const content = contents.get(this);
    if (content === null) return new Uint8Array();
    if (this.bodyUsed) throw new TypeError("Body is unusable: Body has already been read");
    this.bodyUsed = true;
    if (content instanceof Uint8Array) return content;
    return bytesOf(Buffer.concat(await Array.fromAsync(this.body, (piece) => Buffer.from(piece))));
  }
  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }
  async text() {
    return new TextDecoder().decode(await this.bytes());
  }
  async json() {
    return JSON.parse(await this.text());
  }
}

class Request extends Message {
  constructor(target, options = {}) {
    const base = target instanceof Request ? target : { url: target, method: "GET", redirect: "follow" };
    super(options.body ?? contents.get(base), options.headers ?? base.headers);
    this.url = new URL(base.url).href;
    this.method = String(options.method ?? base.method).toUpperCase();
    this.redirect = options.redirect ?? base.redirect;
    this.signal = options.signal ?? base.signal;
    if (contents.get(this) && ["GET", "HEAD"].includes(this.method))
      throw new TypeError("Request with GET/HEAD method cannot have body.");
  }
  clone() {
    return new Request(this);
  }
}

class Response extends Message {
  url = "";
  redirected = false;

  constructor(body, { status = 200, statusText = "", headers } = {}) {
    super(body, headers);
    Object.assign(this, { status, statusText, ok: status >= 200 && status < 300 });
  }
  clone() {
    return Object.assign(new Response(contents.get(this), this), {
      url: this.url,
      redirected: this.redirected,
    });
  }
  static json(value, options = {}) {
    const headers = new Headers(options.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { ...options, headers });
  }
}

/** Sends one request and reads all of its response, so that an unread body holds no task. */
function exchange({ method, url, headers, body, signal }) {
  // It is made now, while the caller's line is on the stack.
  const failure = new TypeError("fetch failed");
  const explain = ({ message }) => Object.assign(failure, { message: `fetch failed: ${message}` });
  const isLarge = body.length > PIECE_BYTES;
  const start = () => {
    signal?.throwIfAborted();
    const content = isLarge ? { tag: "streamed", value: body.length } : { tag: "whole", value: body };
    return tasks.startRequest({
      method,
      url,
      headers: [...headers],
      body: content,
      followRedirects: false,
      decompress: true,
    });
  };
  return loop.withTask(start, async (task, whenReady) => {
    const aborted = Promise.withResolvers();
    signal?.addEventListener("abort", aborted.resolve);
    const ready = () => Promise.race([whenReady(), aborted.promise]).then(() => signal?.throwIfAborted());
    for (let at = 0; isLarge && at < body.length; at += PIECE_BYTES) {
      await ready();
      unwrap(tasks.write(task, body.subarray(at, at + PIECE_BYTES)), explain);
    }
    if (isLarge) unwrap(tasks.endBody(task), explain);
    await ready();
    const [head, pieces] = [unwrap(tasks.response(task), explain), []];
    do {
      await ready();
      pieces.push(unwrap(tasks.read(task, PIECE_BYTES), explain));
    } while (pieces.at(-1).length > 0);
    signal?.removeEventListener("abort", aborted.resolve);
    const response = new Response(null, { ...head, statusText: REASONS[head.status] });
    contents.set(response, bytesOf(Buffer.concat(pieces)));
    return response;
  });
}

async function fetch(target, options) {
  const given = new Request(target, options ?? {});
  const content = contents.get(given) ?? new Uint8Array();
  const request = { ...given, body: content instanceof Uint8Array ? content : await given.bytes() };
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    request.url = request.url.replace(/#.*/, "");
    const response = await exchange(request);
    const location = REDIRECTS.includes(response.status) && response.headers.get("location");
    if (!location || given.redirect === "manual")
      return Object.assign(response, { url: request.url, redirected: redirects > 0 });
    if (given.redirect === "error") throw new TypeError("fetch failed: unexpected redirect");
    const next = new URL(location, request.url);
    const dropped =
      next.origin === new URL(request.url).origin
        ? []
        : ["authorization", "cookie", "proxy-authorization", "host"];
    if (
      response.status === 303 ? request.method !== "HEAD" : response.status < 303 && request.method === "POST"
    ) {
      Object.assign(request, { method: "GET", body: new Uint8Array() });
      dropped.push("content-type", "content-length", "content-encoding");
    }
    dropped.forEach((name) => request.headers.delete(name));
    request.url = next.href;
  }
  throw new TypeError("fetch failed: redirect count exceeded");
}

module.exports = { fetch, Headers, Request, Response };
