// Starts the console.

import { adoptKey, dropTabKey, hasTabKey } from "./api.js";
import { el, fill } from "./dom.js";
import { frame } from "./frame.js";
import { language, loadMessages, phrase, t } from "./messages.js";
import { pageAt } from "./pages.js";
import { beat, keepBeating, onBeat, pulse } from "./pulse.js";
import { refresh, startRouter } from "./router.js";
import { heading, problem } from "./ui/blocks.js";

async function view(visit) {
  const page = pageAt(visit.path);
  try {
    const item = decodeURIComponent(visit.path.slice(page.path.length + 1));
    return await (item ? page.itemView(item, visit) : page.view(visit));
  } catch (error) {
    const again = el("button", { onclick: refresh }, t("action.retry"));
    return [heading(t(`page.${page.name}`)), problem(error), el("div.actions", again)];
  }
}

function showDoor(title, ...text) {
  const logo = el("img", { src: "/console/assets/icon.svg", alt: "", width: 44, height: 44 });
  document.title = title;
  fill(document.body, el("main.door", logo, el("h1", title), text));
}

function showSignedOut(title) {
  if (hasTabKey()) {
    dropTabKey();
    return location.replace("/");
  }
  showDoor(
    title,
    el("p", phrase("session.how", { command: el("code", "neuron serve") })),
    el("p.muted", t("session.another")),
  );
}

await Promise.all([adoptKey(), loadMessages()]);
await beat();
if (location.pathname === "/sign-in" && pulse.person) {
  location.replace("/");
} else if (pulse.failure?.status === 401) {
  showSignedOut(t(location.pathname === "/sign-in" ? "session.link_spent" : "session.sign_in"));
} else if (pulse.failure) {
  showDoor("neuron-host", problem(pulse.failure));
} else {
  fill(document.body, frame());
  onBeat(() => {
    if (pulse.failure?.status === 401) showSignedOut(t("session.ended"));
    else if (pulse.language !== language) location.reload();
  });
  keepBeating();
  await startRouter(view);
}
