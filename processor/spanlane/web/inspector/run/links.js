// The buttons that open a run in Langfuse and in Grafana.

import { el } from "../../dom.js";
import { button } from "../ui.js";

/** The address if it is HTTP(S), else null. */
export function webAddress(address) {
  const parsed = typeof address === "string" ? URL.parse(address) : null;
  return ["http:", "https:"].includes(parsed?.protocol) ? parsed.href : null;
}

export const outsideLink = (href, label) => el("a", { href, target: "_blank", rel: "noopener noreferrer" }, label);

/** False if the browser blocks it. With "noopener", window.open would give no way to tell. */
function openIsolated(address) {
  const tab = window.open("", "_blank");
  if (!tab) return false;
  tab.opener = null;
  const link = Object.assign(tab.document.createElement("a"), { href: address, rel: "noreferrer" });
  tab.document.body.appendChild(link).click();
  return true;
}

/** Why the button can't work for any run, if that is so. This never makes the server call Langfuse. */
async function whyUnusable(state, place) {
  if (place === "Langfuse" && state.me.role !== "admin") return "Only an admin can open a run in Langfuse.";
  const link = await state.get(`/links/${place.toLowerCase()}`, { setup_only: true });
  return link.reason === "not_configured" && link.detail;
}

/** `say` shows its arguments to the reader. No tab opens until there is an address for it. */
export function linkButton(state, place, say) {
  const node = button(`${place} ↗`, async () => {
    if (node.ariaBusy) return;
    node.ariaBusy = true;
    say();
    try {
      const link = await state.get(`/links/${place.toLowerCase()}`);
      const address = webAddress(link.url);
      if (!link.available) say(`No link to ${place}. ${link.detail}`);
      else if (!address) say(`The link to ${place} is not an HTTP or HTTPS address, so it was not opened.`);
      else if (!openIsolated(address)) say("The browser blocked the new tab. ", outsideLink(address, `Open in ${place}`));
    } catch (error) {
      say(`No link to ${place}. ${error.message}`);
    }
    node.ariaBusy = null;
  });
  const playDown = (reason) => {
    if (!reason) return;
    node.classList.add("unused");
    node.title = reason;
  };
  whyUnusable(state, place).then(playDown, () => {}); // A click reports the failure.
  return node;
}
