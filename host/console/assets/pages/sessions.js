// Who is signed in to the console, and the links that nobody has opened yet.

import { get, post } from "../api.js";
import { el } from "../dom.js";
import { ago, moment } from "../format.js";
import { phrase, t } from "../messages.js";
import { badge, heading } from "../ui/blocks.js";
import { actionButton } from "../ui/dialog.js";
import { table } from "../ui/lists.js";

export async function sessions() {
  const { rows, current } = await get("sessions");
  const kind = ({ id, is_unused_link }) =>
    is_unused_link
      ? badge("warn", t("sessions.unused"))
      : badge(
          id === current ? "info" : "good",
          t(id === current ? "sessions.this" : "sessions.open"),
        );
  return [
    heading(t("page.sessions"), t("sessions.lead")),
    table(
      [
        [t("column.sender"), who, "lead"],
        [t("column.state"), kind],
        [t("sessions.since"), (row) => ago(row.created_at)],
        [t("grants.until"), (row) => el("time", moment(row.expires_at))],
        ["", (row) => row.id !== current && endButton(row), "acts"],
      ],
      rows,
    ),
  ];
}

const who = ({ sender, operator }) => [
  el("span.name", sender),
  operator && [" ", el("span.muted", t("session.operator"))],
];

const endButton = ({ id, sender }) =>
  actionButton(t("sessions.end"), {
    content: el("p", phrase("sessions.end_text", { sender: el("strong.name", sender) })),
    tone: "danger",
    act: () => post("sessions/end", { id }),
    done: t("sessions.ended"),
  });
