// Choose a run to compare this one with. The other run is A, the "before".

import { el } from "../dom.js";
import { get } from "./api.js";
import { wholeId } from "./run-ids.js";
import { button, failure, href, loading, moment, status } from "./ui.js";

document.head.append(el("link", { rel: "stylesheet", href: new URL("compare-button.css", import.meta.url) }));

async function choices(run) {
  const [{ run: nearest, note }, { runs }] = await Promise.all([
    get(`runs/${run.id}/nearest-success`),
    get("runs", { app: run.app, limit: 10 }),
  ]);
  const link = (other) =>
    el(
      "a",
      { href: href(["compare", other.id, run.id]) },
      status(other.status),
      el("span", "clip", other.input_summary ?? other.name),
      moment(other.started_at),
    );
  const group = (title, some) => (some.length ? [el("h3", {}, title), ...some.map(link)] : []);
  const recent = runs.filter((other) => other.id !== run.id && other.id !== nearest?.id);
  if (!nearest && !recent.length) return [el("p", "muted", "This app has no other run yet.")];
  const best = [...(nearest ? [link(nearest)] : []), ...(note ? [el("p", "muted", note)] : [])];
  return [el("h3", {}, "Nearest successful run"), ...best, ...group("Recent runs", recent)];
}

export default function compareButton(run) {
  const list = el("div", "compare-choices");
  const id = el("input", {
    class: "field mono spacer",
    "aria-label": "Another run's id",
    placeholder: "Or paste a run's id",
    pattern: "\\s*[0-9a-fA-F]{1,32}\\s*",
    title: "An id, or its start",
    required: "",
  });
  const form = el("form", "toolbar", id, el("button", "button", "Go"));
  form.onsubmit = (event) => {
    event.preventDefault();
    wholeId(id.value.trim().toLowerCase()).then(
      (other) => (location.hash = href(["compare", other, run.id])),
      (error) => (id.setCustomValidity(error.message), id.reportValidity()),
    );
  };
  id.oninput = () => id.setCustomValidity("");
  const panel = el(
    "div",
    { class: "compare-picker", popover: "", role: "dialog", "aria-label": "Compare with" },
    el("h2", {}, "Compare with"),
    list,
    form,
  );
  const load = () => {
    list.replaceChildren(loading());
    choices(run).then(
      (nodes) => list.replaceChildren(...nodes),
      (error) => list.replaceChildren(failure(error, load)),
    );
  };
  panel.ontoggle = (event) => event.newState === "open" && load();
  const opener = button("Compare", null);
  opener.popoverTargetElement = panel;
  return el("span", {}, opener, panel);
}
