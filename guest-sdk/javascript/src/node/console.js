// `console`, on Node's own formatting code.
"use strict";
const { format, inspect, getStringWidth } = require("node-inspect-extracted/dist/inspect");
const loop = require("../loop");
const process = require("./process");

let indent = "";
const [counts, stopwatches] = [new Map(), new Map()];

const printer =
  (stream) =>
  (...values) => {
    const text = values.length === 1 && typeof values[0] === "string" ? values[0] : format(...values);
    process[stream].write(`${indent ? text.replace(/^/gm, indent) : text}\n`);
  };
const [log, error] = [printer("stdout"), printer("stderr")];

function table(data, columns) {
  const isObject = (value) => typeof value === "object" && value !== null;
  if (!isObject(data)) return log(data);
  const cell = (value) => {
    const depth = isObject(value) && !Array.isArray(value) && Object.keys(value).length > 2 ? -1 : 0;
    return inspect(value, { depth, maxArrayLength: 3, breakLength: Infinity });
  };
  let rows;
  if (data instanceof Map || data instanceof Set) {
    const heads = data instanceof Map ? ["Key", "Values"] : ["Values"];
    rows = [
      ["(iteration index)", ...heads],
      ...[...data].map((it, nth) => [String(nth), ...(data instanceof Map ? it : [it]).map(cell)]),
    ];
  } else {
    const keys = columns ?? Object.keys(Object.assign({}, ...Object.values(data).filter(isObject)));
    const hasPlain = !Object.values(data).every(isObject);
    const row = ([index, it]) => [
      index,
      ...keys.map((key) => (isObject(it) && Object.hasOwn(it, key) ? cell(it[key]) : "")),
      ...(hasPlain ? [isObject(it) ? "" : cell(it)] : []),
    ];
    rows = [["(index)", ...keys, ...(hasPlain ? ["Values"] : [])], ...Object.entries(data).map(row)];
  }
  const widths = rows[0].map((_, nth) =>
    rows.reduce((most, row) => Math.max(most, getStringWidth(row[nth])), 0),
  );
  const rule = (left, middle, right) =>
    left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
  const [head, ...body] = rows.map(
    (row) =>
      `│ ${row.map((text, nth) => text + " ".repeat(widths[nth] - getStringWidth(text))).join(" │ ")} │`,
  );
  log([rule("┌", "┬", "┐"), head, rule("├", "┼", "┤"), ...body, rule("└", "┴", "┘")].join("\n"));
}

function group(...label) {
  if (label.length > 0) log(...label);
  indent += "  ";
}

function timeLog(label = "default", ...values) {
  if (stopwatches.has(label))
    log("%s: %sms", label, Number((loop.now() - stopwatches.get(label)).toFixed(3)), ...values);
}

module.exports = {
  log,
  info: log,
  debug: log,
  error,
  warn: error,
  table,
  group,
  groupCollapsed: group,
  groupEnd: () => void (indent = indent.slice(2)),
  dir: (value, options) => log(inspect(value, options)),
  trace: (...values) => error(new Error(format(...values)).stack.replace("Error", "Trace")),
  assert: (holds, ...values) =>
    void (holds || error(`Assertion failed${values.length > 0 ? `: ${format(...values)}` : ""}`)),
  count: (label = "default") =>
    log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  countReset: (label = "default") => void counts.delete(label),
  time: (label = "default") => void stopwatches.set(label, loop.now()),
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    stopwatches.delete(label);
  },
  clear() {},
};
