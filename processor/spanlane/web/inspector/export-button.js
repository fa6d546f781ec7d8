// Download the run. The raw file is offered only to an admin, who has to ask twice.

import { el } from "../dom.js";
import { get, url } from "./api.js";
import { button } from "./ui.js";

document.head.append(el("link", { rel: "stylesheet", href: new URL("export-button.css", import.meta.url) }));

export default async function exportButton(run) {
  const { role } = await get("me");
  const panel = el("div", { class: "export-panel", popover: "", role: "dialog", "aria-label": "Export" });
  const download = (label, kind, raw) => {
    const link = el("a", { class: `button ${kind}`, href: url(`runs/${run.id}/export`, { raw }), download: "" }, label);
    // The second half of a double click is no confirmation.
    link.onclick = (event) => (event.detail > 1 ? event.preventDefault() : panel.hidePopover());
    return link;
  };
  const show = (title, words, ...actions) => {
    panel.replaceChildren(el("h2", {}, title), el("p", {}, words), el("div", "export-actions", ...actions));
    actions[0].focus();
  };
  const confirm = () =>
    show(
      "Export with all content?",
      "The file will hold every prompt, reply, tool argument, user id and stack trace of this run. " +
        "Anyone who gets it can read them, and erasing the run won't reach it.",
      button("Cancel", () => panel.hidePopover()),
      download("Download raw", "danger", true),
    );
  const offer = () =>
    show(
      "Export this run",
      "An OTLP/JSON file for spanlane import. It keeps the names of agents, tools and models, with timing, " +
        "status and tokens. Prompts, replies, arguments, user ids and error text are left out.",
      download("Download redacted", "primary"),
      ...(role === "admin" ? [button("Raw…", confirm)] : []),
    );
  panel.ontoggle = (event) => (event.newState === "open" ? offer() : panel.replaceChildren());
  const opener = button("Export", null);
  opener.popoverTargetElement = panel;
  return el("span", {}, opener, panel);
}
