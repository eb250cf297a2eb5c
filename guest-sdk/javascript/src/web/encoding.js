// `TextEncoder` and `TextDecoder`, on the engine's own UTF-8.
"use strict";
const { encode, decode } = require("../host");

/** Any buffer or view as bytes, without a copy. */
function bytesOf(data) {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer || data instanceof SharedArrayBuffer) return new Uint8Array(data);
  throw new TypeError("the data must be an ArrayBuffer, a typed array or a DataView");
}

function fromCodes(codes) {
  let text = "";
  for (let at = 0; at < codes.length; at += 8192)
    text += String.fromCharCode(...codes.subarray(at, at + 8192));
  return text;
}

/** One whole character, or else the longest start of one, which counts as one error. */
const UTF8_PIECE =
  /([\0-\x7f]+|[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{2})|\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf]|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]?|[^]/g;

function decodeUtf8(bytes, onError = () => "\uFFFD") {
  const text = decode(bytes);
  // The engine counts errors differently from the standard, and lets surrogates pass.
  if (!text.includes("\uFFFD") && text.isWellFormed()) return text;
  return fromCodes(bytes).replace(UTF8_PIECE, (_, valid, at) =>
    valid ? decode(bytes.subarray(at, at + valid.length)) : onError(),
  );
}

/** How many bytes at the end start a character that is not complete. */
function unfinishedUtf8(bytes) {
  for (let count = 1; count <= Math.min(3, bytes.length); count++) {
    const byte = bytes[bytes.length - count];
    if (byte >> 6 !== 2) return Math.clz32(~byte << 24) > count ? count : 0;
  }
  return 0;
}

const WINDOWS_1252 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
const ENCODINGS = {
  "utf-8": { labels: ["utf8"], decode: decodeUtf8, unfinished: unfinishedUtf8 },
  "utf-16le": {
    labels: ["utf-16"],
    decode(bytes, onError) {
      const text = fromCodes(new Uint16Array(bytes.slice().buffer, 0, bytes.length >> 1));
      return text.replace(/\p{Surrogate}/gu, onError) + (bytes.length % 2 ? onError() : "");
    },
    unfinished: (bytes) => (bytes.length % 2) + (bytes[(bytes.length & ~1) - 1] >> 2 === 0x36 ? 2 : 0),
  },
  "windows-1252": {
    labels: ["latin1", "iso-8859-1", "ascii", "us-ascii", "cp1252"],
    decode: (bytes) =>
      fromCodes(bytes).replace(/[\x80-\x9f]/g, (it) => WINDOWS_1252[it.charCodeAt(0) - 0x80]),
    unfinished: () => 0,
  },
};

class TextDecoder {
  #held = new Uint8Array();
  #isAtStart = true;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    const wanted = String(label).trim().toLowerCase();
    const encoding = Object.keys(ENCODINGS).find(
      (name) => name === wanted || ENCODINGS[name].labels.includes(wanted),
    );
    if (!encoding)
      throw new RangeError(
        `The "${label}" encoding is not supported; use ${Object.keys(ENCODINGS).join(", ")}`,
      );
    Object.assign(this, { encoding, fatal, ignoreBOM });
  }
  decode(data = new Uint8Array(), { stream = false } = {}) {
    const { decode, unfinished } = ENCODINGS[this.encoding];
    const bytes = this.#held.length > 0 ? bytesOf(Buffer.concat([this.#held, bytesOf(data)])) : bytesOf(data);
    const end = bytes.length - (stream ? unfinished(bytes) : 0);
    this.#held = bytes.slice(end);
    const text = decode(bytes.subarray(0, end), () => {
      if (this.fatal) throw new TypeError(`The encoded data was not valid for encoding ${this.encoding}`);
      return "\uFFFD";
    });
    const hasMark = this.#isAtStart && !this.ignoreBOM && text.startsWith("\uFEFF");
    this.#isAtStart = !stream || (this.#isAtStart && text === "");
    return hasMark ? text.slice(1) : text;
  }
}

class TextEncoder {
  encoding = "utf-8";
  encode(text = "") {
    return encode(String(text));
  }
  encodeInto(text, target) {
    const fitting = encode(text).subarray(0, target.length);
    const whole = fitting.subarray(0, fitting.length - unfinishedUtf8(fitting));
    target.set(whole);
    return { read: decode(whole).length, written: whole.length };
  }
}

module.exports = { TextDecoder, TextEncoder, bytesOf, decodeUtf8 };
