import crypto, { createHash, createHmac, randomUUID } from "crypto";

const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const body = `${part({ alg: "HS256" })}.${part({ sub: "zoë?>>", exp: 1700000000 })}`;
const signature = createHmac("sha256", "secret").update(body).digest("base64url");
console.log(`${body}.${signature}`, JSON.parse(Buffer.from(body.split(".")[1], "base64url")));
for (const name of ["md5", "sha1", "sha256", "sha512"]) console.log(createHash(name).update("héllo").update(Buffer.from([0, 255])).digest("hex"));
const digest = await globalThis.crypto.subtle.digest("SHA-256", new TextEncoder().encode("abc"));
console.log([...new Uint8Array(digest)].map((b) => b.toString(16).padStart(2, "0")).join(""));
console.log(crypto.pbkdf2Sync("password", "salt", 20, 16, "sha256"), crypto.timingSafeEqual(Buffer.from("a"), Buffer.from("b")));
console.log(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(randomUUID()), crypto.randomBytes(16).length, crypto.randomInt(5, 6));
