const header = Buffer.alloc(16);
header.write("RIFF", 0, "ascii");
header.writeUInt32LE(123456789, 4);
header.writeBigInt64BE(-2n, 8);
const file = Buffer.concat([header, Buffer.from("日本語 😀", "utf8"), Buffer.from("cafe", "hex")]);
console.log(file, file.readUInt32LE(4), file.readBigInt64BE(8), file.subarray(16, -2).toString(), file.indexOf("語"));
console.log(Buffer.byteLength("😀é"), Buffer.from("é", "latin1"), Buffer.from("hi", "utf16le").toString("base64"), JSON.stringify(file.slice(0, 2)));

const decoder = new TextDecoder();
const bytes = new TextEncoder().encode("\uFEFFa€😀");
console.log([...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join(""));
console.log(escape(Buffer.from([0x61, 0xff, 0xe2, 0x82, 0x62, 0xed, 0xa0, 0x80, 0xc0, 0xaf, 0xf0, 0x9f]).toString()));
try {
  new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xff));
} catch (error) {
  console.log(error.name);
}
console.log(atob(btoa("ÿ")), new DataView(new Float32Array([1.5]).buffer).getUint32(0, true).toString(2), 2n ** 100n);
