// What surrounds every page: the navigation, the session, and banners.

import { address } from "./api.js";
import { el, fill } from "./dom.js";
import { euros, moment, number } from "./format.js";
import { t } from "./messages.js";
import { PAGES, pageAt } from "./pages.js";
import { onChange, pulse } from "./pulse.js";
import { go, main } from "./router.js";
import { sessionMenu } from "./session.js";
import { hostText, notice } from "./ui/blocks.js";
import { toasts } from "./ui/dialog.js";
import { form, search } from "./ui/forms.js";

export function frame() {
  const logo = el("img", { src: "/console/assets/icon.svg", alt: "", width: 26, height: 26 });
  return [
    el("button.skip", { onclick: () => main.focus() }, t("frame.skip")),
    el("header.side", el("div.brand", logo, "neuron-host"), finder(), navigation(), sessionMenu()),
    el("div.stage", banners(), main),
    toasts,
  ];
}

function finder() {
  const box = search("id", "", t("search.hint"));
  box.ariaLabel = t("search.hint");
  const node = form("form.finder", ({ id }) => id.trim() && go(address("/search", { id })), box);
  node.role = "search";
  return node;
}

function navigation() {
  const isOpen = (page) => page.forAnyone || pulse.person.operator;
  const isListed = (page) => !page.isUnlisted && (!page.needsNodes || pulse.has_nodes);
  const pages = PAGES.filter((page) => isListed(page) && isOpen(page));
  const links = pages.map((page) => el("a", { href: page.path }, t(`page.${page.name}`)));
  const count = el("span.count");
  const spoken = el("span.unseen", { role: "status" });
  links[0].append(count);
  const update = () => {
    const [current, waiting] = [pageAt(location.pathname), pulse.pending_total];
    links.forEach((link, index) => (link.ariaCurrent = pages[index] === current ? "page" : null));
    fill(count, waiting > 0 && number(waiting));
    const title = `${t(`page.${current.name}`)} · neuron-host`;
    document.title = waiting ? `(${waiting}) ${title}` : title;
  };
  main.addEventListener("shown", () => {
    update();
    const link = links.find((each) => each.ariaCurrent);
    // At phone width the links are one row that scrolls.
    link?.parentNode.scrollTo({ left: link.offsetLeft - (innerWidth - link.offsetWidth) / 2 });
  });
  onChange(
    ({ pending_total }) => pending_total,
    () => {
      update();
      fill(spoken, t("approvals.waiting", { count: number(pulse.pending_total) }));
    },
  );
  return el("nav", { "aria-label": t("frame.navigation") }, links, spoken);
}

function banners() {
  const region = el("div.banners", { role: "status" });
  const facts = ({ failure, budget, policy_broken, policy_rejected }) => ({
    offline: failure?.message,
    raise: budget?.override_active && [budget.hard_cap_eur, budget.override_expires_at],
    spent: budget?.hard_hit,
    fault: policy_broken ?? policy_rejected,
  });
  onChange(facts, () => {
    const { offline, raise, spent, fault } = facts(pulse);
    const toBudget = el("a", { href: "/admin/budget" }, t("page.budget"));
    const toEditor = el("a", { href: "/policy?tab=edit" }, t("policy.tab.edit"));
    const verdict = pulse.policy_broken ? "policy.broken" : "policy.rejected";
    fill(
      region,
      offline && notice("bad", el("strong", t("frame.offline")), " ", offline),
      fault && notice("bad", el("strong", t(verdict)), " ", hostText(fault.message), " ", toEditor),
      spent && notice("bad", el("strong", t("budget.hard_hit")), " ", !raise && toBudget),
      raise &&
        el(
          "div.raise-banner",
          notice(
            "warn",
            el("strong", t("budget.raised")),
            " ",
            t("budget.raised_banner", { cap: euros(raise[0]), time: moment(raise[1]) }),
            " ",
            toBudget,
          ),
        ),
    );
  });
  return region;
}
