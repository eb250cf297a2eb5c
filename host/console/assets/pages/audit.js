// The audit log.

import { get, post } from "../api.js";
import { el, fill } from "../dom.js";
import { number } from "../format.js";
import { eventLink } from "../links.js";
import { t } from "../messages.js";
import { empty, heading, hostText, later, notice } from "../ui/blocks.js";
import { eventTable } from "../ui/events.js";
import { field, filters, search } from "../ui/forms.js";
import { logPager } from "../ui/lists.js";

export async function audit({ query }) {
  const page = await get("audit", query);
  const report = el("div", { role: "status" });
  const check = el("button", { onclick: () => fill(report, later(verify)) }, t("audit.verify"));
  return [
    heading(t("page.audit"), t("audit.lead"), check),
    report,
    filters(
      {},
      field(t("column.event"), search("event", query.event, "policy.denied")),
      ["neuron", "sender", "trace"].map((name) =>
        field(t(`column.${name}`), search(name, query[name])),
      ),
    ),
    page.rows.length ? eventTable(page.rows) : empty(t("list.no_match"), t("list.no_match_text")),
    logPager(page),
  ];
}

async function verify() {
  const { ok, entries, problems } = await post("audit/verify");
  if (ok) return notice("good", t("audit.intact", { count: number(entries) }));
  const item = ({ id, message }) =>
    el("li", id !== null && [eventLink(id), ": "], hostText(message));
  return notice("bad", el("strong", t("audit.tampered")), el("ul.effects", problems.map(item)));
}
