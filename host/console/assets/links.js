// Links to the things that have a page.

import { address } from "./api.js";
import { el } from "./dom.js";
import { t } from "./messages.js";
import { pulse } from "./pulse.js";

const SCRIPT = "_script";

const link = (href, text) => el("a.name", { href }, text);

export const neuronAddress = (name) => `/neurons/${encodeURIComponent(name)}`;

/** What a call of this neuron is listed as. */
export const calledName = (name) => (name === SCRIPT ? t("call.script") : name);

/** A neuron's page is the operator's, so others get plain text. A script has no page. */
export function neuronLink(name) {
  const hasPage = pulse.person.operator && name !== SCRIPT;
  return hasPage ? link(neuronAddress(name), name) : el("span.name", calledName(name));
}

export const traceLink = (id, sender, text = shortId(id)) =>
  link(address("/traces", { id, sender }), text);

export const callLink = (id, text = id) => link(address("/history", { call: id }), text);

export const proposalAddress = (id) => address("/", { proposal: id });

/** Names a proposal where its review, which says who asked, is not at hand. */
export const proposalName = ({ kind, neuron, sender }) =>
  [t(`proposal.kind.${kind}`), calledName(neuron), sender].join(" · ");

/** The page of the audit log that starts with this entry. */
export const eventLink = (id) => link(address("/audit", { before: id + 1 }), `#${id}`);

/** Generated ids differ most at their end, and the search finds one by that. */
const shortId = (id) => (/^[0-9a-f-]{24,}$/.test(id) ? `…${id.slice(-8)}` : id);
