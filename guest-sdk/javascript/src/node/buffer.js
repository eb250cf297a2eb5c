// `Buffer`, with `base64url`, and with the engine's own code for the encodings that matter most.
"use strict";
const buffer = require("buffer");
const { encode } = require("../host");
const { bytesOf, decodeUtf8 } = require("../web/encoding");

const { Buffer } = buffer;
const { from, byteLength, isEncoding } = Buffer;
const { toString } = Buffer.prototype;
const nameOf = (encoding) =>
  typeof encoding === "string" && encoding ? encoding.toLowerCase().replace("utf-8", "utf8") : "utf8";
/** The library reads both alphabets as `base64`. */
const known = (encoding) => (nameOf(encoding) === "base64url" ? "base64" : encoding);

Buffer.from = (value, encoding, length) =>
  typeof value === "string" && nameOf(encoding) === "utf8"
    ? from(encode(value).buffer)
    : from(value, known(encoding), length);
Buffer.byteLength = (value, encoding) =>
  typeof value === "string" && nameOf(encoding) === "utf8"
    ? encode(value).length
    : byteLength(value, known(encoding));
Buffer.isEncoding = (encoding) => isEncoding(known(encoding));

Buffer.prototype.toString = function (encoding, start = 0, end = this.length) {
  const bytes = bytesOf(this).subarray(Math.max(0, start), Math.max(0, end));
  const name = nameOf(encoding);
  if (name === "utf8") return decodeUtf8(bytes);
  if (name === "hex") return bytes.toHex();
  if (name === "base64" || name === "base64url")
    return bytes.toBase64({ alphabet: name, omitPadding: name !== "base64" });
  return toString.call(this, encoding, start, end);
};
Buffer.prototype[Symbol.for("nodejs.util.inspect.custom")] = function () {
  const more = this.length - buffer.INSPECT_MAX_BYTES;
  const shown = this.toString("hex", 0, buffer.INSPECT_MAX_BYTES).replace(/..(?=.)/g, "$& ");
  return `<Buffer ${shown}${more > 0 ? ` ... ${more} more byte${more > 1 ? "s" : ""}` : ""}>`;
};
// A Buffer is a Uint8Array with another prototype, which the engine's `subarray` would not give.
Buffer.prototype.subarray = function (start, end) {
  return Object.setPrototypeOf(bytesOf(this).subarray(start, end), Buffer.prototype);
};

/** Text in an encoding, or any buffer or view, as bytes. */
const toBytes = (data, encoding) => bytesOf(typeof data === "string" ? Buffer.from(data, encoding) : data);
/** Bytes as a `Buffer`, or as text if there is an encoding. */
function fromBytes(bytes, encoding) {
  const wrapped = from(bytes.buffer, bytes.byteOffset, bytes.length);
  return encoding && encoding !== "buffer" ? wrapped.toString(encoding) : wrapped;
}

module.exports = { Buffer, toBytes, fromBytes, module: { ...buffer, atob, btoa } };
