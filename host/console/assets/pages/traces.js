// The latest traces, or one of them.

import { get } from "../api.js";
import { el } from "../dom.js";
import { t } from "../messages.js";
import { empty, heading, notice, section } from "../ui/blocks.js";
import { callTable } from "../ui/calls.js";
import { eventTable } from "../ui/events.js";
import { field, filters, search } from "../ui/forms.js";
import { logPager } from "../ui/lists.js";
import { waterfall } from "./traces/waterfall.js";

export const traces = ({ query }) => (query.id ? trace(query) : recent());

async function recent() {
  const { rows } = await get("traces");
  return [
    heading(t("page.traces"), t("traces.lead")),
    filters({}, field(t("traces.find"), search("id"))),
    rows.length ? callTable(rows, true) : empty(t("stats.no_calls"), t("traces.none_text")),
  ];
}

async function trace({ id, sender, before }) {
  const [page, events] = await Promise.all([
    get("trace", { id, sender, before }),
    get("audit", { trace: id, sender }),
  ]);
  const allEvents = `/audit?${new URLSearchParams({ trace: id })}`;
  return [
    heading(t("column.trace"), el("code", id)),
    (page.older || before) && notice("plain", t("traces.partial")),
    page.rows.length
      ? waterfall(page.rows)
      : empty(t("traces.no_calls"), t("traces.no_calls_text")),
    logPager(page),
    events.rows.length > 0 &&
      section(
        t("traces.events"),
        eventTable(events.rows),
        events.older && el("a", { href: allEvents }, t("traces.all_events")),
      ),
  ];
}
