// Asking before an act, and saying how it went.

import { el, fill } from "../dom.js";
import { t } from "../messages.js";
import { refresh } from "../router.js";
import { problem } from "./blocks.js";
import { form } from "./forms.js";

const TOAST_MS = 6000;

export const toasts = el("div.toasts", { role: "status" });

export function toast(content) {
  const node = el("div.toast", content);
  fill(toasts, node);
  setTimeout(() => node.remove(), TOAST_MS);
}

/** An event handler that runs `work` once at a time, and shows its failure. */
export function attempt(work) {
  let running = false;
  return async (...given) => {
    if (running) return;
    running = true;
    await work(...given).catch((error) => toast(problem(error)));
    running = false;
  };
}

/**
 * Asks, then runs `act` on the values of the fields in `content`. If that fails, the dialog stays
 * open and says why. Resolves to what `act` gave, or to `undefined` if the person cancelled.
 */
export function dialog({ title, content, confirm, tone = "primary", act }) {
  return new Promise((resolve) => {
    const failure = el("div");
    const yes = confirm && el(`button.${tone}`, confirm);
    const no = el(
      "button",
      { type: "button", onclick: () => node.close() },
      t(yes ? "action.cancel" : "action.close"),
    );
    // An act that was sent cannot be cancelled, so its result is shown even if the dialog is gone.
    let isActing = false;
    async function submit(values) {
      if (!act) return node.close();
      isActing = yes.disabled = no.disabled = true;
      fill(failure, el("p.loading", t("decision.sending")));
      try {
        resolve(await act(values));
        node.close();
      } catch (error) {
        isActing = no.disabled = false;
        if (!node.open) {
          toast(problem(error));
          return resolve(undefined);
        }
        fill(failure, problem(error));
        no.focus();
        // What the dialog says is out of date, so the page behind it is drawn anew.
        if (error.class === "conflict") refresh();
        else yes.disabled = false;
      }
    }
    const oncancel = (event) => isActing && event.preventDefault();
    const onclose = () => {
      node.remove();
      if (!isActing) resolve(undefined);
    };
    const body = form(
      "form",
      submit,
      el("h2", title),
      content,
      failure,
      el("div.actions", no, yes),
    );
    const node = el("dialog", { oncancel, onclose, "aria-label": title }, body);
    document.body.append(node);
    node.showModal();
  });
}

/**
 * A button that opens a dialog of the same name, then says `done` and draws the page again. `done`
 * may be a function of the result. A dialog with fields gives `options` as a function, so that it
 * starts empty each time.
 */
export function actionButton(label, options) {
  const value = (given, ...rest) => (typeof given === "function" ? given(...rest) : given);
  async function onclick() {
    const { done, after = refresh, ...asking } = value(options);
    const result = await dialog({ title: label, confirm: label, ...asking });
    if (result === undefined) return;
    toast(value(done, result));
    await after();
  }
  return el("button", { type: "button", onclick }, label);
}
