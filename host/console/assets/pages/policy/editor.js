// Edits policy.yaml as text. A draft is checked as it is typed, and again when it is saved.

import { get, post } from "../../api.js";
import { el, fill, spaced, visible } from "../../dom.js";
import { phrase, t } from "../../messages.js";
import { beat } from "../../pulse.js";
import { main } from "../../router.js";
import { notice, pairs, problem } from "../../ui/blocks.js";
import { file, source } from "../../ui/code.js";
import { actionButton, attempt, toast } from "../../ui/dialog.js";

const CHECK_AFTER_MS = 300;
const EXAMPLE = `green: ["fs-read:~/notes", "http:api.example.com"]
rules:
  - id: no-push
    match: { command: { program: git, args_all_of: [push] } }
    effect: ask`;

// An unsaved edit, `{text, saved}`, is kept in the browser. It outlives a reload and a restart.
const DRAFT = "policy-draft";

function keepDraft(draft) {
  try {
    if (draft) localStorage.setItem(DRAFT, JSON.stringify(draft));
    else localStorage.removeItem(DRAFT);
  } catch (error) {
    toast(problem(error));
  }
  return draft;
}

export async function editor({ line }) {
  let draft = JSON.parse(localStorage.getItem(DRAFT));
  const current = await get("policy/text");
  let saved = draft?.saved ?? current;
  const overtaken = el("div.stack");
  const [gutter, report] = [
    el("pre.gutter", { "aria-hidden": "true" }),
    el("div.stack", { role: "status" }),
  ];
  const area = el("textarea", {
    "aria-label": "policy.yaml",
    wrap: "off",
    spellcheck: "false",
    autocapitalize: "off",
    value: draft?.text ?? saved.text,
    oninput: edited,
    onscroll: () => (gutter.scrollTop = area.scrollTop),
  });
  // A text area has only line feeds, so a file that was saved with CRLF gets them back.
  const text = () =>
    saved.text.includes("\r\n") ? area.value.replaceAll("\n", "\r\n") : area.value;
  const save = el("button.primary", { onclick: attempt(store) }, t("editor.save"));
  const discard = actionButton(t("editor.discard"), {
    content: el("p", t("editor.discard_text")),
    tone: "danger",
    act: () => keepDraft(null),
    done: t("editor.discarded"),
  });
  let timer;

  function edited() {
    const isSaved = area.value === saved.text.replaceAll("\r\n", "\n");
    draft = keepDraft(isSaved ? null : { text: area.value, saved });
    save.disabled = discard.disabled = !draft;
    gutter.textContent = area.value
      .split("\n")
      .map((_, index) => index + 1)
      .join("\n");
    clearTimeout(timer);
    timer = setTimeout(check, CHECK_AFTER_MS);
  }

  async function check() {
    const checked = text();
    const { fault } = await post("policy/check", { text: checked }).catch((fault) => ({ fault }));
    if (checked !== text()) return;
    save.disabled = !draft || Boolean(fault);
    const verdict = fault ? faulty(fault, area) : draft && notice("good", t("editor.valid"));
    fill(report, verdict, hiddenCharacters(area.value));
  }

  async function store() {
    clearTimeout(timer);
    try {
      saved = await post("policy/save", { text: text(), revision: saved.revision });
    } catch (error) {
      if (error.class !== "conflict") return fill(report, faulty(error, area));
      return showOvertaken(await get("policy/text"));
    }
    fill(overtaken);
    edited();
    toast(t("editor.saved"));
    await beat();
  }

  /** Both texts stay on the page, and the person says which one to keep. */
  function showOvertaken(newer) {
    const onclick = attempt(() => {
      saved = newer;
      return store();
    });
    fill(report);
    fill(
      overtaken,
      el(
        "div.notice.warn",
        { role: "alert" },
        el("p", t("editor.overtaken")),
        el("div.actions", el("button.danger", { onclick }, t("editor.overwrite"))),
      ),
      file(t("editor.saved_now"), source(newer.text)),
    );
  }

  edited();
  if (saved.revision !== current.revision) showOvertaken(current);
  if (line) main.addEventListener("shown", () => selectLine(area, Number(line)), { once: true });
  return [
    el("div.card.editor", gutter, area),
    el("div.actions", save, discard),
    report,
    overtaken,
    el(
      "section.card.padded",
      el("p", phrase("editor.example", { green: el("code", "green"), rules: el("code", "rules") })),
      el("pre.printed", spaced(EXAMPLE)),
    ),
  ];
}

function faulty(fault, area) {
  const line = Number(fault.message.match(/(?:line |yaml:)(\d+)/)?.[1]);
  const jump = el("button", { onclick: () => selectLine(area, line) }, t("editor.go_to", { line }));
  const node = problem(fault);
  if (line) node.append(el("div.actions", jump));
  return node;
}

/** A text area cannot show them, so the lines that have any are repeated. */
function hiddenCharacters(text) {
  const lines = text
    .replaceAll("\t", " ")
    .split("\n")
    .map((line, index) => [index + 1, line]);
  const suspect = lines.filter(([, line]) => visible(line) !== line).slice(0, 10);
  return suspect.length > 0 && notice("warn", el("strong", t("editor.hidden")), pairs(suspect));
}

function selectLine(area, line) {
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  area.scrollTop = (line - 4) * parseFloat(getComputedStyle(area).lineHeight);
}
