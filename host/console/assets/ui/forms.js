// Fields, filters and tabs.

import { address } from "../api.js";
import { el } from "../dom.js";
import { t } from "../messages.js";
import { go, here } from "../router.js";

export const field = (label, control, help) =>
  el("label.field", el("span", label), control, help && el("small.muted", help));

/** `options` are pairs of a value and a label. */
export const select = (name, options, value) =>
  el(
    "select",
    { name, "data-key": name, value: value ?? options[0][0] },
    options.map(([value, label]) => el("option", { value }, label)),
  );

export const search = (name, value, placeholder) =>
  el("input", { type: "search", name, "data-key": name, value, placeholder, spellcheck: "false" });

/** A form whose values go to `handle`, not to the server. */
export function form(selector, handle, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    handle(Object.fromEntries(new FormData(event.target)));
  };
  return el(selector, { onsubmit }, content);
}

/** Fields whose values become this page's parameters, beside those in `kept`. */
export function filters(kept, ...fields) {
  const apply = (values) => go(address(location.pathname, { ...kept, ...values }));
  const node = form("form.filters", apply, fields);
  if (node.querySelector("input"))
    node.append(el("button", { "data-key": "apply" }, t("action.filter")));
  node.addEventListener("change", ({ target }) => target.matches("select") && node.requestSubmit());
  return node;
}

const choice = (key, href, isCurrent, label) =>
  el("a", { href, "data-key": key, "aria-current": isCurrent && "true" }, label);

/** The parts of a page, whose labels are `area.tab.NAME`. */
export const tabs = (area, names, current) =>
  el(
    "div.tabs",
    names.map((tab) =>
      choice(
        `tab-${tab}`,
        address(location.pathname, { tab }),
        tab === current,
        t(`${area}.tab.${tab}`),
      ),
    ),
  );

/** A row of values for one parameter, as pairs of a value and a label. */
export const chips = (parameter, options, current) =>
  el(
    "div.chips",
    options.map(([value, label]) =>
      choice(
        `${parameter}-${value}`,
        here({ [parameter]: value, offset: null, before: null }),
        value === current,
        label,
      ),
    ),
  );
