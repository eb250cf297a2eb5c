// Numbers and times, in the instance's language and the browser's time zone.

import { el } from "./dom.js";
import { language } from "./messages.js";

const formats = new Map();

// Making a format costs far more than using one.
function formatter(Format, options) {
  const key = Format.name + language + JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Format(language, options));
  return formats.get(key);
}

export const number = (value, options) => formatter(Intl.NumberFormat, options).format(value);

export const compact = (value) => number(value, { notation: "compact" });

export const percent = (share) =>
  number(share, { style: "percent", maximumFractionDigits: 1, roundingMode: "floor" });

export const euros = (value) =>
  number(value, { style: "currency", currency: "EUR", maximumFractionDigits: 4 });

const rounded = (value) => number(value, { maximumSignificantDigits: 3 });

export function duration(ms) {
  if (ms >= 7_200_000) return `${rounded(ms / 3_600_000)}\u00a0h`;
  if (ms >= 120_000) return `${rounded(ms / 60_000)}\u00a0min`;
  if (ms >= 1000) return `${rounded(ms / 1000)}\u00a0s`;
  return ms >= 1 || ms === 0 ? `${rounded(ms)}\u00a0ms` : `${rounded(ms * 1000)}\u00a0µs`;
}

export function bytes(count) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${rounded(count / 1024 ** power)}\u00a0${["B", "KiB", "MiB", "GiB"][power]}`;
}

export const date = (at, options) => formatter(Intl.DateTimeFormat, options).format(new Date(at));

export const moment = (at) => date(at, { dateStyle: "medium", timeStyle: "short" });

/** A time to the second, for rows of a log. */
export function timestamp(at) {
  const year = new Date(at).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  const text = date(at, { year, month: "short", day: "numeric", ...clock });
  return el("time", { datetime: at, title: at }, text);
}

/** Such as "5 minutes ago". */
export function ago(at) {
  const seconds = Math.max(0, (Date.now() - new Date(at)) / 1000);
  const units = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
    ["second", 1],
  ];
  const [unit, size] = units.find(([, size]) => seconds >= size) ?? units.at(-1);
  const text = formatter(Intl.RelativeTimeFormat).format(-Math.floor(seconds / size), unit);
  return el("time", { datetime: at, title: moment(at) }, text);
}
