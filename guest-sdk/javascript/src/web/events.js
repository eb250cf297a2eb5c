// `EventTarget` and `AbortController`. There is no tree, so events neither bubble nor are captured.
"use strict";

class Event {
  defaultPrevented = false;
  constructor(type, { cancelable = false } = {}) {
    Object.assign(this, { type: String(type), cancelable });
  }
  preventDefault() {
    this.defaultPrevented ||= this.cancelable;
  }
}

class CustomEvent extends Event {
  constructor(type, options = {}) {
    super(type, options);
    this.detail = options.detail ?? null;
  }
}

class EventTarget {
  /** By type, each listener with whether it is for once. */
  #listeners = new Map();

  addEventListener(type, listener, { once = false, signal } = {}) {
    if (!listener || signal?.aborted) return;
    if (!this.#listeners.has(type)) this.#listeners.set(type, new Map());
    this.#listeners.get(type).set(listener, once);
    signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
  }
  removeEventListener(type, listener) {
    this.#listeners.get(type)?.delete(listener);
  }
  dispatchEvent(event) {
    event.target = event.currentTarget = this;
    for (const [listener, once] of [...(this.#listeners.get(event.type) ?? [])]) {
      if (once) this.removeEventListener(event.type, listener);
      if (typeof listener === "function") listener.call(this, event);
      else listener.handleEvent(event);
    }
    return !event.defaultPrevented;
  }
}

function abort(signal, reason = new DOMException("This operation was aborted", "AbortError")) {
  if (signal.aborted) return signal;
  Object.assign(signal, { aborted: true, reason });
  const event = new Event("abort");
  signal.onabort?.(event);
  signal.dispatchEvent(event);
  return signal;
}

class AbortSignal extends EventTarget {
  aborted = false;
  reason = undefined;

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }
  static abort(reason) {
    return abort(new AbortSignal(), reason);
  }
  static timeout(delay) {
    const signal = new AbortSignal();
    setTimeout(
      () => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError")),
      delay,
    ).unref();
    return signal;
  }
  static any(signals) {
    const signal = new AbortSignal();
    for (const other of signals) {
      if (other.aborted) return abort(signal, other.reason);
      other.addEventListener("abort", () => abort(signal, other.reason));
    }
    return signal;
  }
}

class AbortController {
  signal = new AbortSignal();
  abort(reason) {
    abort(this.signal, reason);
  }
}

module.exports = { Event, CustomEvent, EventTarget, AbortSignal, AbortController };
