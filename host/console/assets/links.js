// Links to the things that have a page. Those pages are the operator's, so others get plain text.

import { address } from "./api.js";
import { el } from "./dom.js";
import { pulse } from "./pulse.js";

const link = (href, text) =>
  pulse.person.operator ? el("a.name", { href }, text) : el("span.name", text);

export const neuronLink = (name) => link(`/neurons/${encodeURIComponent(name)}`, name);

export const traceLink = (id, sender, text = shortId(id)) =>
  link(address("/traces", { id, sender }), text);

/** Generated ids differ most at their end. */
const shortId = (id) => (/^[0-9a-f-]{24,}$/.test(id) ? `…${id.slice(-8)}` : id);
