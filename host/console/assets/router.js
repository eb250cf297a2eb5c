// Shows the view that the address names, without loading the page again.

import { address } from "./api.js";
import { el, fill } from "./dom.js";

export const main = el("main", { id: "main", tabindex: -1 });

let render;
let leaving = new AbortController();

/** `view({path, query, signal})` gives the content. The signal aborts when it is replaced. */
export function startRouter(view) {
  render = view;
  addEventListener("popstate", () => {
    closeDialogs();
    show();
  });
  document.addEventListener("click", (event) => {
    const href = event.target.closest("a")?.getAttribute("href");
    if (!href?.startsWith("/") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(href);
  });
  return show();
}

export const query = () => Object.fromEntries(new URLSearchParams(location.search));

/** This page's address with some parameters changed. */
export const here = (changes) => address(location.pathname, { ...query(), ...changes });

export async function go(href) {
  const samePage = new URL(href, location.href).pathname === location.pathname;
  history.pushState(null, "", href);
  closeDialogs();
  await show(samePage);
  scrollTo(0, 0);
}

// A dialog asks about the page behind it, so it must not outlive that page.
const closeDialogs = () => document.querySelectorAll("dialog").forEach((each) => each.close());

/** Draws the current view again, from fresh data. */
export const refresh = () => show(true);

async function show(keepFocus) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  main.ariaBusy = "true";
  const content = await render({ path: location.pathname, query: query(), signal });
  if (signal.aborted) return;
  const focused = keepFocus && document.activeElement.dataset.key;
  const isFirst = !main.hasChildNodes();
  fill(main, content).ariaBusy = "false";
  const twin = focused && main.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  if (!isFirst) (twin || main).focus({ preventScroll: true });
  main.dispatchEvent(new Event("shown"));
}
