// `URL`, and the modules `node:url` and `node:querystring`.
"use strict";
const path = require("path-browserify");
const { URL, URLSearchParams } = require("whatwg-url");
const { withMissing } = require("../failure");

const INSPECT = Symbol.for("nodejs.util.inspect.custom");
const PARTS =
  "href origin protocol username password host hostname port pathname search searchParams hash".split(" ");

URL.prototype[INSPECT] = function (_, options, inspect) {
  return `URL ${inspect(Object.fromEntries(PARTS.map((part) => [part, this[part]])), options)}`;
};
URLSearchParams.prototype[INSPECT] = function (_, options, inspect) {
  const pairs = [...this].map((pair) => pair.map((it) => inspect(it)).join(" => "));
  return `URLSearchParams {${pairs.length > 0 ? ` ${pairs.join(", ")} ` : ""}}`;
};

function fileURLToPath(given) {
  const url = new URL(given);
  if (url.protocol !== "file:") throw new TypeError("The URL must be of scheme file");
  return decodeURIComponent(url.pathname);
}

function pathToFileURL(given) {
  const ending = given.endsWith("/") && given !== "/" ? "/" : "";
  return new URL(`file://${path.resolve(given).replace(/[%?#\\\t\n\r]/g, encodeURIComponent)}${ending}`);
}

const querystring = {
  escape: encodeURIComponent,
  unescape: decodeURIComponent,
  parse(text, separator = "&", equals = "=") {
    const values = Object.create(null);
    for (const pair of String(text).split(separator).filter(Boolean)) {
      const [[key, value]] = new URLSearchParams(`&${pair.replaceAll("&", "%26").replaceAll(equals, "=")}`);
      values[key] = key in values ? [values[key], value].flat() : value;
    }
    return values;
  },
  stringify(values, separator = "&", equals = "=") {
    const escape = (value) => (typeof value === "object" ? "" : encodeURIComponent(value ?? ""));
    const pairs = Object.entries(values).flatMap(([key, all]) =>
      [all].flat().map((it) => escape(key) + equals + escape(it)),
    );
    return pairs.join(separator);
  },
};

const url = withMissing(
  { URL, URLSearchParams, fileURLToPath, pathToFileURL },
  "url.",
  "parse format resolve",
  "use `new URL`",
);
module.exports = { URL, URLSearchParams, url, querystring };
