// The calls of one sender or of all, with Undo; or one call.

import { get } from "../api.js";
import { el } from "../dom.js";
import { t } from "../messages.js";
import { pulse } from "../pulse.js";
import { empty, heading } from "../ui/blocks.js";
import { callDetails, callTable } from "../ui/calls.js";
import { chips, field, filters, search } from "../ui/forms.js";
import { logPager } from "../ui/lists.js";

export const callHistory = ({ query }) => (query.call ? call(query.call) : list(query));

async function list({ sender, show, before }) {
  const only_writers = show === "changes";
  const page = await get("calls", {
    sender: sender?.trim(),
    only_roots: true,
    only_writers,
    before,
  });
  const options = [
    [undefined, t("list.all")],
    ["changes", t("history.changes")],
  ];
  const nothing =
    sender || show
      ? empty(t("list.no_match"), t("list.no_match_text"))
      : empty(t("stats.no_calls"), t("history.none_text"));
  return [
    heading(t("page.history"), t("history.lead")),
    pulse.person.operator && filters({ show }, field(t("column.sender"), search("sender", sender))),
    chips("show", options, show),
    page.rows.length ? callTable(page.rows, true) : nothing,
    logPager(page),
  ];
}

const call = async (id) => [
  heading(t("history.call"), el("code", id)),
  el("div.card.padded", callDetails(await get("call", { id }))),
];
