// How to connect an agent, and what happens then.

import { get } from "../api.js";
import { el, spaced } from "../dom.js";
import { phrase, t } from "../messages.js";
import { heading, path } from "../ui/blocks.js";
import { attempt, toast } from "../ui/dialog.js";

export const start = async () => [heading(t("page.start"), t("start.lead")), await firstSteps()];

export async function firstSteps() {
  const { command, settings, files } = await get("setup");
  const link = (href, label) => el("a", { href }, label);
  const overHttp = `claude mcp add --transport http neurons ${location.origin}/mcp --header "Authorization: Bearer TOKEN"`;
  return el(
    "div.steps",
    step(
      t("start.connect"),
      snippet("Claude Code", `claude mcp add neurons -- ${command}`),
      other("Codex", snippet(null, `codex mcp add neurons -- ${command}`)),
      other("Claude Desktop, Cursor, Gemini CLI", snippet(t("start.settings"), settings)),
      other(
        t("start.http"),
        snippet(t("start.token"), "neuron token create --sender NAME --role agent"),
        snippet(t("start.use_token"), overHttp),
      ),
    ),
    step(
      t("start.ask"),
      el("p", t("start.ask_text")),
      el("p.muted", phrase("start.files", { files: path(files) })),
    ),
    step(
      t("start.decide"),
      el(
        "p",
        phrase("start.decide_text", {
          approvals: link("/", t("page.approvals")),
          history: link("/history", t("page.history")),
        }),
      ),
      el(
        "p.muted",
        phrase("start.green", {
          green: el("code", "green"),
          policy: link("/policy?tab=edit", t("page.policy")),
        }),
      ),
    ),
  );
}

const step = (title, ...content) => el("section.card.padded", el("h2", title), content);

const other = (title, ...content) => el("details", el("summary", title), content);

function snippet(label, text) {
  const copy = attempt(async () => {
    await navigator.clipboard.writeText(text);
    toast(t("start.copied"));
  });
  return el(
    "div.snippet",
    label && el("p.muted", label),
    el("pre.printed", spaced(text)),
    // A browser has no clipboard for a page that came over plain HTTP from another machine.
    navigator.clipboard && el("button", { onclick: copy }, t("start.copy")),
  );
}
