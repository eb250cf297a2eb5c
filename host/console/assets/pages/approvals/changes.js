// The staged writes of a call, file by file.

import { el, spaced } from "../../dom.js";
import { bytes, number } from "../../format.js";
import { t } from "../../messages.js";
import { badge, notice, path } from "../../ui/blocks.js";
import { diff, file, parseDiff } from "../../ui/code.js";
import { inBatches } from "../../ui/lists.js";

const FILES_AT_ONCE = 20;
const TONES = { create: "good", link: "good", mkdir: "good", remove: "bad" };

export function changes({ changes, omitted }) {
  const all = changes.map((change) => ({
    ...change,
    parsed: change.diff && parseDiff(change.diff),
  }));
  // What loses content comes first, so that it is never behind "show more".
  if (all.length > FILES_AT_ONCE) all.sort((a, b) => (a.old_size === null) - (b.old_size === null));
  return [
    all.length > 1 && tally(all),
    omitted > 0 && notice("warn", t("diff.omitted", { count: number(omitted) })),
    all.some(({ parsed }) => parsed?.isCut) && notice("warn", t("diff.some_cut")),
    inBatches(el("div.stack"), all, FILES_AT_ONCE, change),
  ];
}

const tally = (all) =>
  el(
    "div.tags",
    Object.entries(Object.groupBy(all, ({ action }) => action)).map(([action, some]) =>
      badge(TONES[action] ?? "info", `${t(`change.${action}`)}: ${number(some.length)}`),
    ),
  );

function change({ action, path: to, from, old_size, new_size, details, parsed }) {
  const sizes = [old_size, new_size]
    .filter((size) => size !== null)
    .map(bytes)
    .join(" → ");
  const hasContent = !["move", "mkdir", "attributes"].includes(action) && (old_size || new_size);
  return file(
    [
      badge(TONES[action] ?? "info", t(`change.${action}`)),
      el("span.path", from && [path(from), " → "], path(to)),
      parsed
        ? el(
            "span.sizes",
            el("span.plus", `+${number(parsed.added)}`),
            " ",
            el("span.minus", `−${number(parsed.removed)}`),
          )
        : el("span.sizes.muted", sizes),
    ],
    details.map((detail) => el("p.no-text", spaced(detail))),
    parsed ? diff(parsed) : hasContent ? el("p.no-text", t("diff.none")) : null,
  );
}
