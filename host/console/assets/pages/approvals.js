// The proposals that wait, beside the one that is being decided.
//
// The proposal on show never changes by itself: a click must land on what was read.

import { get } from "../api.js";
import { el, fill } from "../dom.js";
import { number } from "../format.js";
import { proposalAddress, proposalName } from "../links.js";
import { t } from "../messages.js";
import { beat, listPending, onBeat, onChange, pulse } from "../pulse.js";
import { go, refresh } from "../router.js";
import { empty, heading, hostText, notice } from "../ui/blocks.js";
import { attempt } from "../ui/dialog.js";
import { decision } from "./approvals/decision.js";
import { outcome } from "./approvals/outcome.js";
import { countdown, proposal } from "./approvals/proposal.js";
import { firstSteps } from "./start.js";

const LISTED_AT_ONCE = 50;

export async function approvals({ query, signal }) {
  await beat();
  const id = query.proposal ?? pulse.pending[0]?.id;
  if (!id) {
    onBeat(() => pulse.pending.length && refresh(), signal);
    return [heading(t("page.approvals")), await nothingWaits()];
  }
  if (!signal.aborted) history.replaceState(null, "", proposalAddress(id));
  const pane = el("article.card.proposal", { tabindex: -1 });
  try {
    showPending(pane, await get("proposal", { id }), signal);
  } catch (error) {
    if (!isClosed(error)) throw error;
    await showClosed(pane, id, signal).catch(() => fill(pane, el("div.part", closed(error))));
  }
  return [heading(t("page.approvals")), el("div.approvals", queue(id, signal), pane)];
}

/** Until the first call, the operator is shown how to connect an agent. */
async function nothingWaits() {
  const { operator } = pulse.person;
  if (operator && !(await get("calls", { only_roots: true })).rows.length)
    return [el("p.muted", t("approvals.none"), ". ", t("start.lead")), await firstSteps()];
  const node = empty(t("approvals.none"), t("approvals.none_text"));
  const link = (href, label) => el("a.button", { href }, label);
  node.append(
    el(
      "div.actions",
      link("/history", t("page.history")),
      operator && link("/start", t("page.start")),
    ),
  );
  return node;
}

/** The host keeps the result of a proposal for a day, so a reload loses nothing. */
async function showClosed(pane, id, signal) {
  const progress = await get("proposal/progress", { id });
  fill(pane, await outcome({ ...progress, summary: proposalName(progress) }, onward(signal)));
  if (progress.status !== "approved" || progress.result) return;
  const look = async () => (await get("proposal/progress", { id })).result && refresh();
  onBeat(() => look().catch(() => {}), signal);
}

const isClosed = (error) => ["approval", "not_found"].includes(error.class);

/** `hasChanged` says that it takes the place of a review that an answer no longer fitted. */
function showPending(pane, review, pageSignal, hasChanged = false) {
  const { id } = review.proposal;
  const replaced = new AbortController();
  const signal = AbortSignal.any([pageSignal, replaced.signal]);
  async function showAgain(whole, hasChanged) {
    const next = await get("proposal", { id, whole });
    if (signal.aborted || settled) return;
    replaced.abort();
    showPending(pane, next, pageSignal, hasChanged);
    pane.focus();
  }
  let settled = false;
  const footer = decision(review, {
    onChanged: attempt(() => showAgain(review.whole, true)),
    onSending: (sending) => (settled = sending),
    async onDecided(answer, result) {
      beat();
      if (signal.aborted) return;
      if (result?.next_proposal) return go(proposalAddress(result.next_proposal));
      const [summary, { sender }] = [review.display.title, review.proposal];
      const status = ["reject", "never"].includes(answer) ? "rejected" : "approved";
      fill(
        pane,
        await outcome({ summary, sender, status, answer, result }, onward(signal)),
      ).focus();
    },
  });
  fill(
    pane,
    hasChanged && el("div.part", { role: "alert" }, notice("bad", t("changed"))),
    proposal(review, () => showAgain(true), signal),
    footer,
  );
  onBeat(async () => {
    if (settled || pulse.pending.some((each) => each.id === id)) return;
    const error = await get("proposal", { id }).then(
      () => null,
      (error) => error,
    );
    if (settled || !error || !isClosed(error)) return;
    settled = true;
    pane.querySelector(".countdown").remove();
    fill(footer, closed(error));
  }, signal);
}

const closed = (error) => [
  notice("plain", el("strong", t("approvals.closed")), el("p.muted", hostText(error.message))),
  el("div.actions", el("a.button", { href: "/" }, t("approvals.back"))),
];

function onward(signal) {
  const link = el("a.button.primary", { href: "/" });
  const label = () => t(pulse.pending_total ? "approvals.next" : "approvals.back");
  onChange(label, () => fill(link, label()), signal);
  return link;
}

function queue(current, signal) {
  const [title, list] = [el("h2"), el("ul")];
  const showMore = () => listPending(pulse.pending.length + LISTED_AT_ONCE);
  const rest = el("button.more", { onclick: showMore });
  const rows = new Map();
  // Rows are added and removed, never drawn again, so that the keyboard keeps its place.
  onChange(
    ({ pending, pending_total }) => [pending, pending_total],
    () => {
      const { pending, pending_total } = pulse;
      for (const [id, { node, gone }] of rows) {
        if (pending.some((each) => each.id === id)) continue;
        gone.abort();
        node.remove();
        rows.delete(id);
      }
      for (const waiting of pending.filter(({ id }) => !rows.has(id))) {
        const gone = new AbortController();
        const node = row(waiting, current, AbortSignal.any([signal, gone.signal]));
        rows.set(waiting.id, { node: list.appendChild(node), gone });
      }
      const unlisted = pending_total - pending.length;
      fill(title, t("approvals.waiting", { count: number(pending_total) }));
      fill(rest, t("list.more", { count: number(unlisted) })).hidden = unlisted === 0;
    },
    signal,
  );
  return el("section.queue", title, list, rest);
}

const row = ({ id, kind, neuron, sender, expires_at }, current, signal) =>
  el(
    "li",
    el(
      "a",
      { href: proposalAddress(id), "aria-current": id === current && "true" },
      el("strong", neuron),
      countdown(expires_at, signal),
      el("span.muted", t(`proposal.kind.${kind}`), " · ", el("bdi", sender)),
    ),
  );
