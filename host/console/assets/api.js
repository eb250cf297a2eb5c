// Requests to the server that served this page.

import { t } from "./messages.js";

// The half of the session's secret that, unlike the cookie, no other port of this host gets. A tab
// has a key of its own while it shows another person than the rest of the browser does.
const KEY = "console-key";
const key = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

/** The server's error: `class`, `message` and `hint`. `status` is 0 if it did not answer. */
class Failure extends Error {
  constructor(status, { class: kind, message, hint }) {
    super(message);
    Object.assign(this, { status, class: kind, hint });
  }
}

async function personWith(key) {
  const reply = await fetch("/console/api/pulse", { headers: { "x-console-key": key } });
  return reply.ok ? (await reply.json()).person : null;
}

/** Takes the key that a sign-in link has just left in the address. */
export async function adoptKey() {
  const given = location.hash.match(/^#key=(\w+)$/)?.[1];
  if (!given) return;
  history.replaceState(null, "", location.pathname);
  // Anyone can send a link with a false key, which must not replace the true one.
  const person = await personWith(given);
  if (!person) return;
  const usual = !person.operator && (await personWith(localStorage.getItem(KEY)));
  dropTabKey();
  (usual ? sessionStorage : localStorage).setItem(KEY, given);
}

export const hasTabKey = () => sessionStorage.getItem(KEY) !== null;

export const dropTabKey = () => sessionStorage.removeItem(KEY);

/** A path with those parameters that have a value. */
export function address(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

async function request(path, options) {
  const headers = { "x-console-key": key(), ...options.headers };
  const reply = await fetch(`/console/api/${path}`, { ...options, headers }).catch(() => null);
  const body = await reply?.json().catch(() => undefined);
  if (reply?.ok && body !== undefined) return body;
  throw new Failure(reply?.status ?? 0, body?.error ?? { message: t("frame.no_answer") });
}

export const get = (path, parameters) => request(address(path, parameters), {});

/** With `seen`, the revision on screen, the host refuses the act if that has changed. */
export const post = (path, body = {}, seen) =>
  request(path, {
    method: "POST",
    headers: { "content-type": "application/json", ...(seen && { "x-console-seen": seen }) },
    body: JSON.stringify(body),
  });
