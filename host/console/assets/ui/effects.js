// Effects and capabilities, in a person's words.

import { el } from "../dom.js";
import { number } from "../format.js";
import { phrase, t } from "../messages.js";
import { path } from "./blocks.js";
import { inBatches } from "./lists.js";

const AT_ONCE = 12;
const GRAVE = ["http-write", "secret"];

/** Such as "read /home/me/logs" for `fs-read:/home/me/logs`. */
export function effect(spelled) {
  const [, kind, target] = spelled.match(/^([^:]*):?(.*)$/s);
  if (!target && kind !== "kv") return el("code", kind);
  if (kind === "flow") return flow(target);
  const shown = kind.startsWith("fs-") ? place(target) : el("code", target);
  return el(
    GRAVE.includes(kind) ? "span.grave" : "span",
    phrase(`effect.${kind}`, { target: shown }),
  );
}

/** `SOURCE -> DESTINATION`. A path may hold an arrow, so the last one divides them. */
function flow(pair) {
  const [, ...sides] = pair.match(/^[^:]*:(.*) -> [^:]*:(.*)$/s);
  const [source, destination] = sides.map((side) => el("code", side));
  return el("span.grave", phrase("effect.flow", { source, destination }));
}

/** A manifest may name an input field, or a path that starts at the workspace's `files/`. */
function place(target) {
  if (target.startsWith("$")) return phrase("effect.field", { field: el("code", target.slice(1)) });
  return path(/^(\/|~\/|~$)/.test(target) ? target : `files/${target.replace(/^\.(\/|$)/, "")}`);
}

/** A list of them, of which there are `total`. */
export const effects = (list, total = list.length) => [
  inBatches(el("ul.effects"), list, AT_ONCE, (each) => el("li", effect(each))),
  total > list.length && el("p.muted", t("list.omitted", { count: number(total - list.length) })),
];
