// Tables, and the ways in which a long list is cut.

import { append, el } from "../dom.js";
import { number } from "../format.js";
import { t } from "../messages.js";
import { here, query } from "../router.js";

/** Each column is `[label, cell(row), class]`. At phone width a row becomes a card. */
export function table(columns, rows) {
  const head = columns.map(([label, , kind]) => el("th", { scope: "col", class: kind }, label));
  const cells = (row) =>
    columns.map(([label, cell, kind]) => {
      const content = cell(row);
      return el("td", { "data-label": label, class: kind }, content ? el("div", content) : null);
    });
  const body = rows.map((row) => el("tr", cells(row)));
  return el("div.card.table", el("table", el("thead", el("tr", head)), el("tbody", body)));
}

const step = (key, href) =>
  href
    ? el("a.button", { href, "data-key": key }, t(key))
    : el("span.button", { "aria-disabled": "true" }, t(key));

/** For a list whose length is known. */
export function pager({ offset, size, total }, parameter = "offset") {
  if (total <= size) return null;
  const [first, last] = [offset + 1, Math.min(total, offset + size)];
  return el(
    "div.pager",
    el(
      "span.muted",
      t("list.range", { first: number(first), last: number(last), total: number(total) }),
    ),
    step("list.previous", offset > 0 && here({ [parameter]: offset - size })),
    step("list.next", last < total && here({ [parameter]: last })),
  );
}

/** For a log, which is read from its end. */
export function logPager({ older }) {
  if (!older && !query().before) return null;
  return el(
    "div.pager",
    step("list.newest", query().before && here({ before: null })),
    step("list.older", older && here({ before: older })),
  );
}

/** Draws `items` into `container` a batch at a time, with a button that says how many are left. */
export function inBatches(container, items, size, draw) {
  let shown = 0;
  const button = el("button.more", { type: "button", onclick: showMore });
  function showMore() {
    append(container, items.slice(shown, (shown += size)).map(draw));
    button.textContent = t("list.more", { count: number(items.length - shown) });
    button.hidden = shown >= items.length;
  }
  showMore();
  return [container, button];
}
