import querystring from "node:querystring";
import { fileURLToPath } from "node:url";

const base = new URL("https://user@Bücher.example:443/a/b/../c?utm_source=x&q=a+b#top");
for (const href of ["../d e", "//other.example/é", "?page=2", "mailto:a@b.example", "http://[::1]:80/", "http://"]) {
  console.log(URL.canParse(href, base) ? new URL(href, base).href : "invalid");
}
base.searchParams.delete("utm_source");
base.searchParams.append("tag", "a&b ü");
console.log(base, JSON.stringify({ base }));
console.log(querystring.parse("a=1&a=2&b=%C3%A9"), querystring.stringify({ a: [1, 2], b: "x y" }), fileURLToPath("file:///a%20b"));
const headers = new Headers({ Accept: "a" });
headers.append("ACCEPT", "b");
const response = Response.json({ fine: true }, { status: 201, headers });
console.log([...response.headers], response.ok, await response.json());
for await (const piece of new Response("hi").body) console.log(piece);
