// Source text and diffs, with line numbers.

import { el, spaced } from "../dom.js";
import { number } from "../format.js";
import { t } from "../messages.js";
import { inBatches } from "./lists.js";

const LINES_AT_ONCE = 400;

const line = ({ kind, numbers, text }) =>
  el(
    `div.line.${kind}`,
    numbers.map((at) => el("span.number", { "aria-hidden": "true" }, at)),
    el("code", spaced(text)),
  );

const lines = (selector, rows) => inBatches(el(selector), rows, LINES_AT_ONCE, line);

export function source(text) {
  const rows = text.replace(/\r?\n$/, "").split(/\r?\n/);
  return lines(
    "div.code",
    rows.map((text, index) => ({ kind: "same", numbers: [index + 1], text })),
  );
}

/** A framed file, under its name. */
export const file = (title, ...content) => el("div.card.file", el("div.file-name", title), content);

/** A unified diff's rows, and how many lines it adds and removes. */
export function parseDiff(text) {
  let before, after;
  // The host also ends a line at a lone carriage return. The first two lines name the file.
  const rows = text
    .split(/\n|(?<=\r)(?!\n)/)
    .slice(2)
    .filter(Boolean)
    .map((text) => {
      switch (text[0]) {
        case "+":
          return { kind: "added", numbers: ["", after++], text };
        case "-":
          return { kind: "removed", numbers: [before++, ""], text };
        case " ":
          return { kind: "same", numbers: [before++, after++], text };
        case "@":
          [before, after] = text.match(/[-+]\d+/g).map((start) => Math.abs(start));
          return { kind: "hunk", numbers: [], text };
        default:
          return remark(text);
      }
    });
  const count = (kind) => rows.filter((row) => row.kind === kind).length;
  return { rows, added: count("added"), removed: count("removed"), isCut: count("cut") > 0 };
}

function remark(text) {
  const missing = text.match(/\d+/)?.[0];
  return missing
    ? { kind: "cut", numbers: [], text: t("diff.cut", { count: number(missing) }) }
    : { kind: "hunk", numbers: [], text: t("diff.no_newline") };
}

export const diff = ({ rows }) => lines("div.code.diff", rows);
