// What the operator can do to a neuron.

import { address, post } from "../../api.js";
import { el } from "../../dom.js";
import { t } from "../../messages.js";
import { actionButton } from "../../ui/dialog.js";
import { field } from "../../ui/forms.js";

export function actions({ status: { name, state, successes }, versions }) {
  const isStopped = ["quarantined", "extinct"].includes(state);
  return [
    el("a.button", { href: address("/graph", { focus: name }) }, t("page.graph")),
    versions.length > 0 && rollback(name, versions[0].version),
    isStopped
      ? changeState(name, "restore", successes ? "active" : "newborn", "primary")
      : changeState(name, "quarantine", "quarantined", "danger"),
  ];
}

const changeState = (name, action, state, tone) =>
  actionButton(t(`neuron.${action}`), {
    content: [
      el("p", t(`neuron.${action}_text`, { name })),
      field(
        t("column.reason"),
        el("input", { name: "reason", required: true }),
        t("action.reason_help"),
      ),
    ],
    tone,
    act: ({ reason }) => post("neuron/state", { name, state, reason }),
    done: t("neuron.state_changed", { name, state: t(`state.${state}`) }),
  });

const rollback = (name, version) =>
  actionButton(t("neuron.rollback"), {
    content: el("p", t("neuron.rollback_text", { name, version })),
    act: () => post("neuron/rollback", { name }),
    done: t("neuron.rolled_back", { name, version }),
  });
