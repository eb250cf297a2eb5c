// The latest traces, or one of them.

import { get } from "../api.js";
import { el } from "../dom.js";
import { number, timestamp } from "../format.js";
import { neuronLink, traceLink } from "../links.js";
import { t } from "../messages.js";
import { pulse } from "../pulse.js";
import { badge, empty, heading, notice, section, status } from "../ui/blocks.js";
import { eventTable } from "../ui/events.js";
import { logPager, table } from "../ui/lists.js";
import { waterfall } from "./traces/waterfall.js";

const NEURONS_NAMED = 4;

export const traces = ({ query }) => (query.id ? trace(query) : recent());

async function recent() {
  const rows = await get("traces");
  const columns = [
    [t("column.trace"), (row) => traceLink(row.trace_id, row.sender), "lead"],
    [t("neurons.last_call"), (row) => timestamp(row.last_call)],
    [t("page.neurons"), called],
    [t("column.outcome"), verdict],
    [t("column.sender"), (row) => el("span.name", row.sender)],
    [t("stats.calls"), (row) => number(row.calls), "numeric"],
  ];
  return [
    heading(t("page.traces"), t("traces.lead")),
    rows.length ? table(columns, rows) : empty(t("stats.no_calls"), t("traces.none_text")),
  ];
}

const called = ({ neurons }) =>
  el(
    "div.tags",
    neurons.slice(0, NEURONS_NAMED).map(neuronLink),
    neurons.length > NEURONS_NAMED && `+${number(neurons.length - NEURONS_NAMED)}`,
  );

const verdict = ({ failures, waiting }) =>
  el(
    "div.tags",
    failures > 0 && badge("bad", t("traces.failed", { count: number(failures) })),
    waiting > 0 && status("outcome", "approval_required"),
    failures + waiting === 0 && status("outcome", "success"),
  );

async function trace({ id, sender, before }) {
  const [page, events] = await Promise.all([
    get("calls", { trace: id, sender, before }),
    // The operator who answers for a sender is named in the entry, so it is not filtered by sender.
    pulse.person.operator && get("audit", { trace: id }),
  ]);
  const allEvents = `/audit?${new URLSearchParams({ trace: id })}`;
  return [
    heading(t("column.trace"), el("code", id)),
    (page.older || before) && notice("plain", t("traces.partial")),
    page.rows.length
      ? waterfall(page.rows)
      : empty(t("traces.no_calls"), t("traces.no_calls_text")),
    logPager(page),
    events.rows?.length > 0 &&
      section(
        t("traces.events"),
        eventTable(events.rows),
        events.older && el("a", { href: allEvents }, t("traces.all_events")),
      ),
  ];
}
