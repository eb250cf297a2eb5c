// What an id, or a part of one, names.

import { get } from "../api.js";
import { el } from "../dom.js";
import { neuronLink, proposalAddress, proposalName, traceLink } from "../links.js";
import { t } from "../messages.js";
import { badge, empty, heading, section, status } from "../ui/blocks.js";
import { callTable } from "../ui/calls.js";
import { eventTable } from "../ui/events.js";

export async function found({ query: { id = " " } }) {
  const { proposals, traces, calls, grants, neurons, events } = await get("find", { id });
  const list = (draw) => (items) =>
    el(
      "ul.card.padded",
      items.map((each) => el("li", draw(each))),
    );
  const parts = [
    [t("page.approvals"), proposals, list(proposal)],
    [t("page.traces"), traces, list(trace)],
    [t("stats.calls"), calls, (rows) => callTable(rows, true)],
    [t("page.grants"), grants, list((sentence) => el("a", { href: "/grants" }, sentence))],
    [t("page.neurons"), neurons, list(neuron)],
    [t("page.audit"), events, eventTable],
  ].filter(([, items]) => items.length);
  return [
    heading(t("page.search"), el("code", id)),
    parts.length
      ? parts.map(([title, items, draw]) => section(title, draw(items)))
      : empty(t("search.none"), t("search.none_text")),
  ];
}

const proposal = ({ id, status, ...about }) => [
  el("a", { href: proposalAddress(id) }, proposalName(about)),
  " ",
  badge("plain", t(`status.${status}`)),
];

const trace = ([id, sender]) => [traceLink(id, sender, id), " · ", el("span.name", sender)];

const neuron = ({ name, state, purpose }) => [
  neuronLink(name),
  " ",
  status("state", state),
  el("p.clamp.muted", purpose),
];
