// The details of a proposal, as the host has laid them out: changes, sources and input.

import { get } from "../../api.js";
import { append, el, spaced } from "../../dom.js";
import { number } from "../../format.js";
import { t } from "../../messages.js";
import { badge, later, path } from "../../ui/blocks.js";
import { blocks } from "../../ui/code.js";
import { inBatches } from "../../ui/lists.js";

const AT_ONCE = 20;
// Of more sections of one kind than this, the list starts folded, since the summary counts them.
const MAX_UNFOLDED = 8;
// A section starts folded if it has more text than this.
const MAX_UNFOLDED_CHARS = 20_000;
const TITLES = { change: "prompt.changes", source: "neuron.tab.source" };

export function sections({ proposal, display, whole }) {
  const draw = (each) => section(proposal.id, each, whole);
  return Object.entries(Object.groupBy(display.sections, ({ kind }) => kind)).map(([kind, some]) => {
    const list = () => inBatches(el("div.stack"), some, AT_ONCE, draw);
    if (!TITLES[kind]) return el("section.part", list());
    if (some.length <= MAX_UNFOLDED) return el("section.part", el("h3", t(TITLES[kind])), list());
    const title = el("h3", `${t(TITLES[kind])} (${number(some.length)})`);
    return el("section.part", fold("details.list", el("summary", title), whole, list));
  });
}

/** What is folded is drawn when it is first opened. */
function fold(selector, summary, open, content) {
  const node = el(selector, { open }, summary);
  if (open) return append(node, content());
  node.addEventListener("toggle", () => append(node, content()), { once: true });
  return node;
}

function section(id, { kind, labels, name, from, amounts, notes, blocks: text, images }, whole) {
  const named = kind === "change" || kind === "source" ? path : (name) => el("strong", name);
  const title = [
    labels.map(({ tone, text }) => badge(tone, text)),
    el("span.path", from && [path(from), " → "], named(name)),
    el("span.sizes.muted", amounts),
  ];
  const remarks = notes.map(({ tone, text }) => el(`p.no-text.${tone}`, spaced(text)));
  if (!text.length && !images) return el("div.card.file", el("div.file-name", title), remarks);
  const isShort = text.reduce((sum, block) => sum + block.text.length, 0) <= MAX_UNFOLDED_CHARS;
  const isCut = text.at(-1)?.kind === "cut";
  return fold(
    "details.card.file",
    el("summary.file-name", title, isCut && badge("warn", t("diff.cut"))),
    isShort || whole || notes.some(({ tone }) => tone === "warn"),
    () => [images ? pictures(id, name, images) : null, remarks, text.length > 0 && blocks(text)],
  );
}

/** The host gives only raster images, by their first bytes, so none can run a script. */
function pictures(id, name, images) {
  const picture = (side) =>
    later(async () => {
      const { media_type, base64 } = await get("proposal/image", { id, path: name, side });
      const image = el("img", { alt: name, src: `data:${media_type};base64,${base64}` });
      return el("figure", el("figcaption.muted", t(`image.${side}`)), image);
    });
  return el(
    "div.pictures",
    ["before", "after"].filter((side) => images[side]).map(picture),
  );
}
