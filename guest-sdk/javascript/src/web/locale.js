// The methods that would need `Intl`. The engine's own ignore their arguments, and so give wrong
// answers. These give Node's for American English, and refuse what they cannot do.
"use strict";
const { unsupported } = require("../failure");
const { compare } = require("./collation");

function check(method, locale, options, known) {
  if (![locale ?? []].flat().every((it) => /^en(-US)?$/i.test(it)))
    throw unsupported(`\`${method}\` for the locale ${locale}`, "only en-US is");
  const other = Object.keys(options).find((name) => options[name] !== undefined && !known.includes(name));
  if (other) throw unsupported(`the option \`${other}\` of \`${method}\``);
}

function define(type, methods) {
  for (const [name, value] of Object.entries(methods)) Object.defineProperty(type.prototype, name, { value });
}

const CURRENCIES = { USD: "$", EUR: "€", GBP: "£" };

function formatNumber(locale, options = {}) {
  check("toLocaleString", locale, options, [
    "style",
    "currency",
    "minimumFractionDigits",
    "maximumFractionDigits",
    "useGrouping",
  ]);
  const { style = "decimal", currency, useGrouping = true } = options;
  const layout = {
    decimal: ["", "", 0, 3],
    percent: ["", "%", 0, 0],
    currency: [CURRENCIES[currency], "", 2, 2],
  }[style];
  if (layout?.[0] === undefined)
    throw unsupported(`\`toLocaleString\` in the style ${style} ${currency ?? ""}`.trim());
  const most = options.maximumFractionDigits ?? Math.max(layout[3], options.minimumFractionDigits ?? 0);
  const least = options.minimumFractionDigits ?? Math.min(layout[2], most);
  const value = this.valueOf();
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  const write = (digits) => sign + layout[0] + digits + layout[1];
  if (typeof value === "number" && !Number.isFinite(value)) return write(Number.isNaN(value) ? "NaN" : "∞");
  // Like ICU, this rounds the shortest decimal form half away from zero.
  const [, whole, fraction = "", exponent = 0] = /(\d+)(?:\.(\d+))?(?:e(.*))?/.exec(String(value));
  const shift = Number(exponent) - fraction.length + most + (style === "percent" ? 2 : 0);
  const [exact, unit] = [BigInt(whole + fraction), 10n ** BigInt(Math.abs(shift))];
  const digits = String(shift >= 0 ? exact * unit : (exact + unit / 2n) / unit).padStart(most + 1, "0");
  const [before, after] = [
    digits.slice(0, digits.length - most),
    digits
      .slice(digits.length - most)
      .replace(/0+$/, "")
      .padEnd(least, "0"),
  ];
  return write((useGrouping ? before.replace(/\B(?=(\d{3})+$)/g, ",") : before) + (after && `.${after}`));
}
define(Number, { toLocaleString: formatNumber });
define(BigInt, { toLocaleString: formatNumber });
define(Array, {
  toLocaleString(locale, options) {
    return Array.from(this, (item) => item?.toLocaleString(locale, options)).join();
  },
});
for (const kind of ["Lower", "Upper"]) {
  define(String, {
    [`toLocale${kind}Case`](locale) {
      check(`toLocale${kind}Case`, locale, {}, []);
      return String(this)[`to${kind}Case`]();
    },
  });
}

const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

function formatDate(date, method, locale, options = {}) {
  const hasDate = method !== "toLocaleTimeString";
  check(method, locale, options, hasDate ? ["timeZone", "weekday", "year", "month", "day"] : ["timeZone"]);
  if (![undefined, "UTC"].includes(options.timeZone))
    throw unsupported(`the time zone ${options.timeZone} in \`${method}\``);
  if (Number.isNaN(date.getTime())) return "Invalid Date";
  const get = (field) => date[`get${options.timeZone ?? ""}${field}`]();
  const two = (number) => String(number).padStart(2, "0").slice(-2);
  const time = `${get("Hours") % 12 || 12}:${two(get("Minutes"))}:${two(get("Seconds"))} ${get("Hours") < 12 ? "AM" : "PM"}`;
  const isChosen = options.weekday || options.year || options.month || options.day;
  const { weekday, year, month, day } = isChosen
    ? options
    : { year: "numeric", month: "numeric", day: "numeric" };
  if ((!month && Boolean(weekday) + Boolean(year) + Boolean(day) > 1) || (month && weekday && !day))
    throw unsupported(`this choice of fields in \`${method}\``);
  const number = (style, value) => style && (style === "2-digit" ? two(value) : String(value));
  const word = (style, name) => style && name.slice(0, { long: undefined, short: 3, narrow: 1 }[style]);
  const join = (separator, ...parts) => parts.filter(Boolean).join(separator);
  const [days, years] = [number(day, get("Date")), number(year, get("FullYear"))];
  const calendar = ["long", "short", "narrow"].includes(month)
    ? join(days ? ", " : " ", join(" ", word(month, MONTHS[get("Month")]), days), years)
    : join("/", number(month, get("Month") + 1), days, years);
  const hasTime = !hasDate || (method === "toLocaleString" && !isChosen);
  return join(", ", word(weekday, WEEKDAYS[get("Day")]), hasDate && calendar, hasTime && time);
}
for (const method of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) {
  define(Date, {
    [method](locale, options) {
      return formatDate(this, method, locale, options);
    },
  });
}

define(String, {
  localeCompare(other, locale, options) {
    if (locale || options) check("localeCompare", locale, options ?? {}, ["numeric", "sensitivity"]);
    return compare(String(this), String(other), options);
  },
});
