// Who is signed in, signing out, and links for another browser or person.

import { dropTabKey, hasTabKey, post } from "./api.js";
import { el } from "./dom.js";
import { t } from "./messages.js";
import { beat, pulse } from "./pulse.js";
import { refresh } from "./router.js";
import { attempt, dialog } from "./ui/dialog.js";
import { field } from "./ui/forms.js";

export function sessionMenu() {
  const { sender, operator } = pulse.person;
  const signOut = attempt(() => post("sign-out").then(beat));
  const switchBack = () => {
    dropTabKey();
    location.assign("/");
  };
  return el(
    "div.session",
    el("p", el("strong.name", sender), operator && el("span.muted", t("session.operator"))),
    operator && el("button.plain", { onclick: invite }, t("session.new_link")),
    el("a", { href: "/sessions" }, t("page.sessions")),
    hasTabKey() && el("button.plain", { onclick: switchBack }, t("session.switch_back")),
    el("button.plain", { onclick: signOut }, t("session.sign_out")),
  );
}

async function invite() {
  const made = await dialog({
    title: t("session.new_link"),
    content: field(t("column.sender"), el("input", { name: "sender" }), t("session.link_for")),
    confirm: t("session.make_link"),
    act: ({ sender }) => post("links", { sender: sender || null }),
  });
  if (!made) return;
  if (location.pathname === "/sessions") refresh();
  const link = el("input.mono", {
    readonly: true,
    value: location.origin + made.path,
    onfocus: () => link.select(),
  });
  dialog({
    title: t("session.new_link"),
    content: field(t("session.link"), link, t("session.link_once")),
  });
}
