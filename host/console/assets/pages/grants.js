// What was decided beyond one call: standing grants and the never-list.

import { get, post } from "../api.js";
import { el } from "../dom.js";
import { ago, moment } from "../format.js";
import { neuronLink } from "../links.js";
import { phrase, t } from "../messages.js";
import { pulse } from "../pulse.js";
import { empty, heading, section } from "../ui/blocks.js";
import { actionButton } from "../ui/dialog.js";
import { effect, effects } from "../ui/effects.js";
import { field } from "../ui/forms.js";
import { pager, table } from "../ui/lists.js";

const name = (text) => el("span.name", text);

export async function grants({ query }) {
  const [given, never] = await Promise.all([
    get("grants", { offset: query.offset }),
    get("never", { offset: query.never }),
  ]);
  return [
    heading(t("page.grants"), t("grants.lead"), addNever()),
    section(
      t("grants.given"),
      given.total ? grantTable(given.rows) : empty(t("grants.none"), t("grants.none_text")),
      pager(given),
    ),
    section(
      t("never.title"),
      never.total ? neverTable(never.rows) : empty(t("never.none"), t("never.none_text")),
      pager(never, "never"),
    ),
  ];
}

const grantTable = (rows) =>
  table(
    [
      [t("column.neuron"), codeOf, "lead"],
      [t("column.sender"), (grant) => name(grant.sender)],
      [t("grants.may"), (grant) => effects(grant.effects, grant.effects_total), "wide"],
      [t("grants.until"), endOf],
      ["", revokeGrant, "acts"],
    ],
    rows,
  );

function codeOf({ kind, neuron }) {
  if (kind === "all_code") return t("grants.all_code");
  const link = neuronLink(neuron);
  return kind === "first_call" ? phrase("grants.first_call", { name: link }) : link;
}

function endOf({ session, expires_at }) {
  if (!expires_at) return t("grants.until_revoked");
  const time = el("time", moment(expires_at));
  return session ? phrase("grants.until_session", { time }) : time;
}

const revokeGrant = (grant) =>
  actionButton(t("action.revoke"), {
    content: el("p", phrase("grants.revoke_text", { sender: name(grant.sender) })),
    act: () => post("grants/revoke", { id: grant.id }),
    done: ({ still_allowed_by: others }) =>
      others.length ? t("grants.still_allowed", { count: others.length }) : t("action.revoked"),
  });

const neverTable = (rows) =>
  table(
    [
      [t("never.may_not"), (entry) => effect(entry.effect), "lead"],
      [t("column.sender"), (entry) => name(entry.sender)],
      [t("column.reason"), (entry) => entry.reason && el("span.muted", entry.reason)],
      [t("never.added"), (entry) => ago(entry.created_at)],
      ["", revokeNever, "acts"],
    ],
    rows,
  );

const revokeNever = ({ sender, effect: spelled, created_at }) =>
  actionButton(t("action.revoke"), {
    content: [el("p", phrase("never.revoke_text", { sender: name(sender) })), effects([spelled])],
    act: () => post("never/revoke", { sender, effect: spelled }, created_at),
    done: t("action.revoked"),
  });

function addNever() {
  const { sender, operator } = pulse.person;
  return actionButton(t("never.add"), () => ({
    content: [
      field(
        t("never.effect"),
        el("input.mono", { name: "effect", required: true }),
        t("never.effect_help"),
      ),
      field(
        t("column.sender"),
        el("input", { name: "sender", value: sender, required: true, readonly: !operator }),
      ),
      field(t("column.reason"), el("input", { name: "reason" })),
    ],
    act: (entry) => post("never/add", { ...entry, reason: entry.reason || null }),
    done: t("never.added"),
  }));
}
