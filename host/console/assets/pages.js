// Every page, in the order of the navigation.

import { approvals } from "./pages/approvals.js";
import { audit } from "./pages/audit.js";
import { budget } from "./pages/budget.js";
import { grants } from "./pages/grants.js";
import { graph } from "./pages/graph.js";
import { callHistory } from "./pages/history.js";
import { neuron } from "./pages/neuron.js";
import { neurons } from "./pages/neurons.js";
import { nodes } from "./pages/nodes.js";
import { policy } from "./pages/policy.js";
import { found } from "./pages/search.js";
import { sessions } from "./pages/sessions.js";
import { start } from "./pages/start.js";
import { traces } from "./pages/traces.js";

export const PAGES = [
  { name: "approvals", path: "/", view: approvals, forAnyone: true },
  { name: "history", path: "/history", view: callHistory, forAnyone: true },
  { name: "grants", path: "/grants", view: grants, forAnyone: true },
  { name: "neurons", path: "/neurons", view: neurons, itemView: neuron },
  { name: "traces", path: "/traces", view: traces },
  { name: "graph", path: "/graph", view: graph },
  { name: "audit", path: "/audit", view: audit },
  { name: "budget", path: "/admin/budget", view: budget },
  { name: "policy", path: "/policy", view: policy },
  { name: "nodes", path: "/nodes", view: nodes, needsNodes: true },
  { name: "start", path: "/start", view: start },
  { name: "search", path: "/search", view: found, isUnlisted: true },
  { name: "sessions", path: "/sessions", view: sessions, isUnlisted: true },
];

export const pageAt = (path) =>
  PAGES.find((page) => path === page.path || path.startsWith(`${page.path}/`)) ?? PAGES[0];
