// Registering a skill: by form, by pasted text or by file.

import { el } from "../../dom.js";
import { get, upload } from "../api.js";
import { breakageWarning } from "../skills/breakage.js";
import { skillForm } from "../skills/form.js";
import { highlight, labelled, notice, refOf, skillHref, skillPath, tabs } from "../skills/shared.js";
import { button, empty, href } from "../ui.js";

export const styles = ["skills/skills.css"];

const WAYS = { form: "Form", text: "Paste text", file: "Upload a file" };
const BLANK = { version: "1.0.0", inputs: [undefined], outputs: [undefined], examples: [], dependencies: {} };

const post = (path, body, signal) =>
  upload(path, body, signal).catch((error) => {
    // A browser won't send a file that changed after it was chosen, and reports that as a failure of the network.
    if (body instanceof File && !error.status) {
      throw new Error("The server can't be reached, or the file can't be read. If the file was edited, choose it again.");
    }
    throw error;
  });

function registration(nodes, body, signal) {
  // A version is for good, so the form has no submit button for Enter in a field to press.
  const submit = button("Register", () => form.reportValidity() && register(false), "primary");
  const actions = el("div", "toolbar", submit, el("span", "muted", "A version can't be changed once it is registered."));
  const form = el("form", "stack", ...nodes, actions);
  let refusal, warning, warnedOf;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = () => warning?.remove();

  async function register(confirmed) {
    refusal?.remove();
    warning?.remove();
    highlight(form);
    submit.disabled = true;
    try {
      const skill = body();
      const impact = confirmed && skill === warnedOf ? null : await post("skills/preview", skill, signal);
      if (impact?.breaking_changes.length) {
        warnedOf = skill;
        warning = breakageWarning(impact, () => register(true));
        actions.after(warning);
        warning.tabIndex = -1;
        warning.focus();
      } else location.hash = skillHref(refOf(await post("skills", skill, signal)));
    } catch (error) {
      refusal = notice("red", error.message);
      const place = highlight(form, error.field);
      if (place) (place.closest(".entry") ?? place).after(refusal);
      else actions.before(refusal);
      refusal.scrollIntoView({ block: "nearest" });
    }
    submit.disabled = false;
  }
  return form;
}

export default async function newSkillPage({ root, query, me, signal, setTitle, onQuery }) {
  setTitle("Register a skill");
  if (me.role !== "admin") return root.append(empty("Only an admin can register a skill"));
  const from = query.get("from");
  const fields = skillForm(from ? { ...(await get(skillPath(from), {}, signal)), version: "" } : BLANK);
  const pasted = el("textarea", { class: "field", rows: 20, required: true, spellcheck: "false" });
  const file = el("input", { class: "drop", type: "file", required: true });
  const forms = {
    form: registration(fields.nodes, () => JSON.stringify(fields.read()), signal),
    text: registration([labelled("YAML, JSON or the text of a SKILL.md", pasted)], () => pasted.value, signal),
    file: registration([labelled("A YAML or JSON file, or a SKILL.md", file)], () => file.files[0], signal),
  };

  // The forms outlive a change of tab, so that nothing typed is lost.
  function show() {
    if (query.get("from") !== from) return location.reload();
    const way = Object.hasOwn(WAYS, query.get("by")) ? query.get("by") : "form";
    const title = el("h1", {}, el("a", { href: href(["skills"]) }, "Skills"), " / ", from ? `New version, from ${from}` : "Register a skill");
    root.replaceChildren(el("div", "content", title, tabs(WAYS, way, (by) => href(["skills", "new"], { from, by })), forms[way]));
  }
  onQuery(show);
  show();
}
