// `node:crypto` and the global `crypto`: hashes, MACs, key derivation and the host's randomness.
"use strict";
const { hmac } = require("@noble/hashes/hmac");
const { md5, sha1, ripemd160 } = require("@noble/hashes/legacy");
const { pbkdf2 } = require("@noble/hashes/pbkdf2");
const { scrypt } = require("@noble/hashes/scrypt");
const { sha224, sha256, sha384, sha512 } = require("@noble/hashes/sha2");
const { sha3_256, sha3_384, sha3_512 } = require("@noble/hashes/sha3");
const { Transform } = require("readable-stream/lib/ours/browser");
const { unsupported, withMissing } = require("../failure");
const { imports } = require("../host");
const { toBytes, fromBytes } = require("./buffer");

const HASHES = {
  md5,
  ripemd160,
  sha1,
  sha224,
  sha256,
  sha384,
  sha512,
  "sha3-256": sha3_256,
  "sha3-384": sha3_384,
  "sha3-512": sha3_512,
};

function hashNamed(given) {
  const name = String(given?.name ?? given)
    .toLowerCase()
    .replace(/^sha-/, "sha");
  if (!Object.hasOwn(HASHES, name))
    throw unsupported(`the digest \`${name}\``, `there are ${Object.keys(HASHES).join(", ")}`);
  return HASHES[name];
}

class Hash extends Transform {
  #state;
  #digest;

  constructor(state) {
    super();
    this.#state = state;
  }
  update(data, encoding) {
    this.#state.update(toBytes(data, encoding));
    return this;
  }
  digest(encoding) {
    return fromBytes((this.#digest ??= this.#state.digest()), encoding);
  }
  copy() {
    return new Hash(this.#state.clone());
  }
  _transform(bytes, _, done) {
    this.update(bytes);
    done();
  }
  _flush(done) {
    done(null, this.digest());
  }
}

function randomFillSync(target, offset = 0, size = undefined) {
  const bytes = toBytes(target).subarray(offset).subarray(0, size);
  for (let at = 0; at < bytes.length; at += 65536)
    bytes.set(imports.random.getRandomBytes(Math.min(65536, bytes.length - at)), at);
  return target;
}

function randomUUID() {
  const bytes = imports.random.getRandomBytes(16);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function randomInt(...bounds) {
  const [least, limit] = bounds.length > 1 ? bounds : [0, bounds[0]];
  const range = limit - least;
  if (!bounds.every(Number.isSafeInteger) || !(range > 0 && range < 2 ** 48))
    throw new RangeError("the bounds must be integers, in order, and less than 2^48 apart");
  for (;;) {
    const drawn = parseInt(imports.random.getRandomBytes(6).toHex(), 16);
    if (drawn < 2 ** 48 - (2 ** 48 % range)) return least + (drawn % range);
  }
}

function timingSafeEqual(...both) {
  const [first, second] = both.map((it) => toBytes(it));
  if (first.length !== second.length) throw new RangeError("Input buffers must have the same byte length");
  return first.reduce((difference, byte, at) => difference | (byte ^ second[at]), 0) === 0;
}

/** The same function, which also takes a callback as its last argument. */
const orCallback =
  (work) =>
  (...args) => {
    if (typeof args.at(-1) !== "function") return work(...args);
    const callback = args.pop();
    setImmediate(callback, null, work(...args));
  };

const secrets = new WeakMap();
const subtle = {
  digest: async (algorithm, data) => hashNamed(algorithm)(toBytes(data)).buffer,
  async importKey(format, data, algorithm, extractable, usages) {
    if (format !== "raw" || algorithm.name !== "HMAC")
      throw unsupported("a key other than a raw one for HMAC");
    const key = { type: "secret", algorithm, extractable, usages };
    secrets.set(key, toBytes(data).slice());
    return key;
  },
  sign: async (_, key, data) => hmac(hashNamed(key.algorithm.hash), secrets.get(key), toBytes(data)).buffer,
  async verify(algorithm, key, signature, data) {
    const expected = await subtle.sign(algorithm, key, data);
    return expected.byteLength === signature.byteLength && timingSafeEqual(expected, signature);
  },
};
withMissing(
  subtle,
  "crypto.subtle.",
  "encrypt decrypt generateKey deriveKey deriveBits exportKey wrapKey unwrapKey",
);

const pbkdf2Sync = (password, salt, c, dkLen, digest) =>
  fromBytes(pbkdf2(hashNamed(digest), toBytes(password), toBytes(salt), { c, dkLen }));
function scryptSync(
  password,
  salt,
  dkLen,
  { cost = 16384, blockSize = 8, parallelization = 1, N = cost, r = blockSize, p = parallelization } = {},
) {
  return fromBytes(scrypt(toBytes(password), toBytes(salt), { N, r, p, dkLen }));
}

const crypto = {
  subtle,
  createHash: (name) => new Hash(hashNamed(name).create()),
  createHmac: (name, key) => new Hash(hmac.create(hashNamed(name), toBytes(key))),
  hash: (name, data, encoding = "hex") => fromBytes(hashNamed(name)(toBytes(data)), encoding),
  getHashes: () => Object.keys(HASHES),
  getRandomValues: (target) => randomFillSync(target),
  randomBytes: orCallback((size) => randomFillSync(Buffer.alloc(size))),
  randomInt: orCallback(randomInt),
  randomFillSync,
  randomUUID,
  timingSafeEqual,
  pbkdf2Sync,
  pbkdf2: orCallback(pbkdf2Sync),
  scryptSync,
  scrypt: orCallback(scryptSync),
};
// Code often uses Node's functions on the global without importing them, as `node -e` allows.
crypto.webcrypto = crypto;

module.exports = withMissing(
  crypto,
  "crypto.",
  "createCipheriv createDecipheriv createSign createVerify sign verify generateKeyPair generateKeyPairSync createPublicKey createPrivateKey createSecretKey createECDH publicEncrypt privateDecrypt hkdf hkdfSync",
);
