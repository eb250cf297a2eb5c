// Requests to the server that served this page.

import { t } from "./messages.js";

// The half of the session's secret that, unlike the cookie, no other port of this host gets.
const KEY = "console-key";

/** The server's error: `class`, `message` and `hint`. `status` is 0 if it did not answer. */
class Failure extends Error {
  constructor(status, { class: kind, message, hint }) {
    super(message);
    Object.assign(this, { status, class: kind, hint });
  }
}

/** Takes the key that a sign-in link has just left in the address. */
export async function adoptKey() {
  const key = location.hash.match(/^#key=(\w+)$/)?.[1];
  if (!key) return;
  history.replaceState(null, "", location.pathname);
  // Anyone can send a link with a false key, which must not replace the true one.
  const tried = await fetch("/console/api/pulse", { headers: { "x-console-key": key } });
  if (tried.ok) localStorage.setItem(KEY, key);
}

/** A path with those parameters that have a value. */
export function address(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

async function request(path, options) {
  const headers = { "x-console-key": localStorage.getItem(KEY), ...options.headers };
  const reply = await fetch(`/console/api/${path}`, { ...options, headers }).catch(() => null);
  const body = await reply?.json().catch(() => undefined);
  if (reply?.ok && body !== undefined) return body;
  throw new Failure(reply?.status ?? 0, body?.error ?? { message: t("frame.no_answer") });
}

export const get = (path, parameters) => request(address(path, parameters), {});

export const post = (path, body = {}) =>
  request(path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
