// The policy: its rules, what it held back, trying it and editing it.

import { get } from "../api.js";
import { el } from "../dom.js";
import { timestamp } from "../format.js";
import { traceLink } from "../links.js";
import { t } from "../messages.js";
import { empty, heading, hostText, status } from "../ui/blocks.js";
import { tabs } from "../ui/forms.js";
import { logPager, table } from "../ui/lists.js";
import { editor } from "./policy/editor.js";
import { rules } from "./policy/rules.js";
import { trial } from "./policy/trial.js";

const TABS = { rules, dry_run: heldBack, try: trial, edit: editor };

export async function policy({ query }) {
  const tab = Object.hasOwn(TABS, query.tab) ? query.tab : "rules";
  return [
    heading(t("page.policy"), t("policy.lead")),
    tabs("policy", Object.keys(TABS), tab),
    await TABS[tab](query),
  ];
}

async function heldBack({ before }) {
  const page = await get("policy/held-back", { before });
  if (!page.rows.length) return empty(t("policy.nothing_held"), t("policy.held_text"));
  const columns = [
    [t("column.time"), (record) => timestamp(record.at), "lead"],
    [t("policy.would_be"), (record) => status("verdict", record.effect)],
    [t("policy.tool"), (record) => el("code", record.tool)],
    [t("column.sender"), (record) => el("span.name", record.sender)],
    [t("column.trace"), ({ trace, sender }) => trace && traceLink(trace, sender)],
    [t("policy.scope"), (record) => el("span.name", record.scope)],
    [t("column.reason"), (record) => hostText(record.reason), "wide"],
  ];
  return [el("p.muted", t("policy.held_text")), table(columns, page.rows), logPager(page)];
}
