// Source text and diffs, with line numbers.

import { el, spaced } from "../dom.js";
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

/** The blocks of lines that the host made of a diff, a source or an input. */
export function blocks(all) {
  const isDiff = all.some(({ kind }) => kind !== "text");
  const rows = all.flatMap(({ kind, old_line, new_line, text }) => {
    const starts = (old_line ?? new_line) === undefined ? [] : [old_line, new_line];
    const columns = starts.slice(isDiff ? 0 : 1);
    return text.split("\n").map((text, index) => {
      return { kind, text, numbers: columns.map((at) => (at === undefined ? "" : at + index)) };
    });
  });
  return lines(isDiff ? "div.code.diff" : "div.code", rows);
}
