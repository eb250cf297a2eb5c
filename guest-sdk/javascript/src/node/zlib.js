// `node:zlib` on fflate, which reads checksums but does not verify them.
"use strict";
const fflate = require("fflate/lib/browser.cjs");
const streams = require("readable-stream/lib/stream");
const loop = require("../loop");
const { toBytes } = require("./buffer");

const CODECS = {
  gzip: fflate.Gzip,
  gunzip: fflate.Gunzip,
  deflate: fflate.Zlib,
  inflate: fflate.Unzlib,
  deflateRaw: fflate.Deflate,
  inflateRaw: fflate.Inflate,
};
/** A gzip member's checksum is read only once the header of the next has been. */
const REMEMBERED_BYTES = 128 << 10;

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});

function crc32(bytes, before) {
  let crc = ~before;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}

function adler32(bytes, before) {
  let [low, high] = [before & 0xffff, before >>> 16];
  for (let at = 0; at < bytes.length; at++) high = (high + (low = (low + bytes[at]) % 65521)) % 65521;
  return ((high << 16) | low) >>> 0;
}

/** How each format sums its data, and where it stores the sum in the input that ends at `end`. */
const CHECKSUMS = {
  gunzip: { first: 0, add: crc32, stored: (input, end) => input.readUInt32LE(end - 8) },
  inflate: { first: 1, add: adler32, stored: (input, end) => input.readUInt32BE(end - 4) },
};

/** Returns `feed(bytes)` and `finish()`, which hand what they produce to `push`. */
function start(name, options, push) {
  const checksum = CHECKSUMS[name];
  let [sum, recent, fedBytes] = [checksum?.first, Buffer.alloc(0), 0];
  const verify = (end) => {
    if (checksum.stored(recent, recent.length - (fedBytes - end)) !== sum)
      throw Object.assign(new Error("incorrect data check"), { code: "Z_DATA_ERROR", errno: -3 });
    sum = checksum.first;
  };
  const codec = new CODECS[name]({ level: options?.level >= 0 ? options.level : 6, mtime: 0 }, (bytes) => {
    sum = checksum?.add(bytes, sum);
    push(Buffer.from(bytes));
  });
  codec.onmember = verify;
  return {
    feed(data) {
      const bytes = toBytes(data);
      if (checksum) recent = Buffer.concat([recent.subarray(-REMEMBERED_BYTES), bytes]);
      fedBytes += bytes.length;
      codec.push(bytes, false);
    },
    finish() {
      codec.push(new Uint8Array(), true);
      if (checksum) verify(fedBytes);
    },
  };
}

const zlib = {};
for (const name of Object.keys(CODECS)) {
  zlib[`${name}Sync`] = (data, options) => {
    const pieces = [];
    const { feed, finish } = start(name, options, (piece) => pieces.push(piece));
    feed(data);
    finish();
    return Buffer.concat(pieces);
  };
  zlib[name] = (...args) => {
    const callback = args.pop();
    Promise.try(zlib[`${name}Sync`], ...args).then(
      (value) => loop.nextTick(callback, null, value),
      (error) => loop.nextTick(callback, error),
    );
  };
  zlib[`create${name[0].toUpperCase()}${name.slice(1)}`] = (options) => {
    const { feed, finish } = start(name, options, (piece) => stream.push(piece));
    const stream = new streams.Transform({
      transform: (bytes, _, done) => void Promise.try(feed, bytes).then(() => done(), done),
      flush: (done) => void Promise.try(finish).then(() => done(), done),
    });
    return stream;
  };
}

module.exports = zlib;
