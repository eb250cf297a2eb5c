// Entries of the audit log.

import { el } from "../dom.js";
import { timestamp } from "../format.js";
import { eventLink, neuronLink, traceLink } from "../links.js";
import { t } from "../messages.js";
import { badge, hostText, pairs } from "./blocks.js";
import { table } from "./lists.js";

const ALARMING = /\.(denied|invalid|damaged|refused|escalated)$|^policy\.rejected$/;
const PREVIEW_CHARS = 140;

function spelled(value) {
  if (Array.isArray(value)) return value.map(spelled).join(", ");
  return typeof value === "string" ? value : JSON.stringify(value);
}

function detail({ detail }) {
  const entries = Object.entries(detail?.constructor === Object ? detail : { detail });
  const given = entries.filter(([, value]) => value !== null);
  if (!given.length) return null;
  const gist = spelled(
    detail.reason ?? detail.effects ?? given.map((pair) => pair.map(spelled).join(": ")).join(", "),
  );
  return el(
    "details",
    el(
      "summary",
      hostText(gist.length > PREVIEW_CHARS ? `${gist.slice(0, PREVIEW_CHARS)}…` : gist),
    ),
    pairs(given.map((pair) => pair.map(spelled))),
  );
}

export const eventTable = (entries) =>
  table(
    [
      [t("column.time"), (entry) => timestamp(entry.at), "lead"],
      [t("audit.entry"), (entry) => eventLink(entry.id)],
      [t("column.event"), ({ event }) => badge(ALARMING.test(event) ? "bad" : "plain", event)],
      [t("column.neuron"), ({ neuron }) => neuron && neuronLink(neuron)],
      [t("column.sender"), ({ sender }) => sender && el("span.name", sender)],
      [t("column.trace"), ({ trace }) => trace && traceLink(trace)],
      [t("column.detail"), detail, "wide"],
    ],
    entries,
  );
