// Every installed neuron.

import { get } from "../api.js";
import { el, spaced } from "../dom.js";
import { ago, number, percent } from "../format.js";
import { neuronLink } from "../links.js";
import { phrase, t } from "../messages.js";
import { empty, heading, hostText, status } from "../ui/blocks.js";
import { chips, field, filters, search, select } from "../ui/forms.js";
import { pager, table } from "../ui/lists.js";

const STATES = ["active", "newborn", "dormant", "quarantined", "extinct"];
const ORDERS = ["recent", "name", "calls", "failures"];

export async function neurons({ query }) {
  const { installed, states, page } = await get("neurons", query);
  const title = heading(t("page.neurons"), t("neurons.lead"));
  if (!installed) {
    const how = phrase("neurons.none_text", { command: el("code", "neuron install DIR") });
    return [title, empty(t("neurons.none"), how)];
  }
  const counted = (label, count) => [label, " ", el("span.muted", number(count))];
  const present = STATES.filter((state) => states[state] || state === query.state);
  const all = Object.values(states).reduce((sum, count) => sum + count, 0);
  return [
    title,
    filters(
      { state: query.state },
      field(t("neurons.search"), search("search", query.search, t("neurons.search_hint"))),
      field(
        t("neurons.order"),
        select(
          "order",
          ORDERS.map((order) => [order, t(`neurons.order.${order}`)]),
          query.order,
        ),
      ),
    ),
    chips(
      "state",
      [
        [undefined, counted(t("list.all"), all)],
        ...present.map((state) => [state, counted(t(`state.${state}`), states[state] ?? 0)]),
      ],
      query.state,
    ),
    page.total ? list(page.rows) : empty(t("list.no_match"), t("list.no_match_text")),
    pager(page),
  ];
}

const list = (rows) =>
  table(
    [
      [t("column.neuron"), describe, "lead wide"],
      [t("column.state"), (row) => status("state", row.state)],
      [t("stats.calls"), (row) => number(row.calls), "numeric"],
      [t("stats.success"), (row) => row.calls > 0 && percent(row.successes / row.calls), "numeric"],
      [t("neurons.last_call"), (row) => row.last_invocation && ago(row.last_invocation), "numeric"],
    ],
    rows,
  );

const describe = ({ name, version, purpose, problem }) => [
  neuronLink(name),
  " ",
  el("span.muted", version),
  problem ? el("p.clamp.grave", hostText(problem.message)) : el("p.clamp.muted", spaced(purpose)),
];
