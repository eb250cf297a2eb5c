// What is live: who is signed in, what waits for them, and whether the server is there.

import { get } from "./api.js";

const INTERVAL_MS = 1000;
const beats = new EventTarget();
let clockOffset = 0;
let asked = 0;
// How many of the proposals that wait are listed, if not the server's first page.
let listed;

/** The server's last answer, with the `failure` of any later request. */
export let pulse = {};

/** The server's time, which is the one that proposals expire by. */
export const now = () => Date.now() + clockOffset;

export async function beat() {
  const turn = ++asked;
  const next = await get("pulse", { listed }).catch((failure) => ({ ...pulse, failure }));
  if (turn !== asked) return;
  pulse = next;
  if (!pulse.failure) clockOffset = new Date(pulse.now) - Date.now();
  beats.dispatchEvent(new Event("beat"));
}

/** Lists more of the proposals that wait, from now on. */
export function listPending(count) {
  listed = count;
  return beat();
}

export async function keepBeating() {
  while (pulse.failure?.status !== 401) {
    await new Promise((wake) => setTimeout(wake, INTERVAL_MS));
    await beat();
  }
}

/** Calls `listener` now and at each beat, until `signal` aborts. */
export function onBeat(listener, signal) {
  beats.addEventListener("beat", listener, { signal });
  listener();
}

/** As `onBeat`, but only when what `select` gives has changed. */
export function onChange(select, listener, signal) {
  let last;
  onBeat(() => {
    const current = JSON.stringify([select(pulse)]);
    if (current === last) return;
    last = current;
    listener();
  }, signal);
}
