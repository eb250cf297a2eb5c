// What the operator can do to a neuron. Each act names the revision that the page shows.

import { address, post } from "../../api.js";
import { el } from "../../dom.js";
import { t } from "../../messages.js";
import { notice } from "../../ui/blocks.js";
import { actionButton } from "../../ui/dialog.js";
import { effects } from "../../ui/effects.js";
import { field } from "../../ui/forms.js";

export function actions({ status: { name, state, successes }, revision, rollback }) {
  const isStopped = ["quarantined", "extinct"].includes(state);
  return [
    el("a.button", { href: address("/graph", { focus: name }) }, t("page.graph")),
    rollback && rollbackButton(rollback),
    isStopped
      ? changeState(name, revision, "restore", successes ? "active" : "newborn", "primary")
      : changeState(name, revision, "quarantine", "quarantined", "danger"),
  ];
}

const changeState = (name, revision, action, state, tone) =>
  actionButton(t(`neuron.${action}`), () => ({
    content: [
      el("p", t(`neuron.${action}_text`, { name })),
      field(
        t("column.reason"),
        el("input", { name: "reason", required: true }),
        t("action.reason_help"),
      ),
    ],
    tone,
    act: ({ reason }) => post("neuron/state", { name, state, reason }, revision),
    done: (now) => t("neuron.state_changed", { name, state: t(`state.${now.state}`) }),
  }));

function rollbackButton({ name, version, revision, ...rollback }) {
  const gained = [
    ...rollback.added_capabilities,
    ...rollback.added_callees.map((callee) => `tool:${callee}`),
  ];
  return actionButton(t("neuron.rollback"), {
    content: [
      el("p", t("neuron.rollback_text", { name, version })),
      rollback.lifts_quarantine && notice("warn", t("neuron.rollback_lifts")),
      rollback.imposes_quarantine && notice("warn", t("neuron.rollback_imposes")),
      gained.length > 0 && notice("warn", t("neuron.rollback_gains"), effects(gained)),
    ],
    act: () => post("neuron/rollback", { name }, revision),
    done: (now) =>
      t("neuron.rolled_back", { name, version: now.version, state: t(`state.${now.state}`) }),
  });
}
