// Apps and keys, for admins.

import { el } from "../../dom.js";
import { get, send } from "../api.js";
import { UNKNOWN, badge, button, copyButton, empty, href, moment, number, table } from "../ui.js";
import { appChoices } from "./key-apps.js";

export const styles = ["pages/keys.css"];

const ROLES = { ingest: "ingest: sends one app's traces", viewer: "viewer: reads runs", admin: "admin: does everything" };

const appRow = ({ name, runs, last_run_at: last }) =>
  el(
    "tr",
    {},
    el("td", {}, el("a", { href: href(["runs"], { app: name }) }, name)),
    el("td", "number", number(runs)),
    el("td", "number", last ? moment(last) : UNKNOWN),
  );

const keyRow = (key, revoke) =>
  el(
    "tr",
    key.revoked_at ? "muted" : {},
    el("td", {}, key.name || UNKNOWN),
    el("td", "mono", key.id),
    el("td", {}, badge(key.role)),
    el("td", {}, key.apps?.join(", ") ?? "All apps"),
    el("td", {}, moment(key.created_at)),
    el("td", "number", key.revoked_at ? "Revoked" : button("Revoke", () => revoke(key), "danger")),
  );

function keyForm(create) {
  const field = (label, control) => el("label", {}, label, control);
  const name = el("input", { class: "field", maxlength: 200, placeholder: "What it is for" });
  const role = el("select", "field", ...Object.entries(ROLES).map(([value, text]) => new Option(text, value)));
  const apps = el("input", "field");
  const submit = el("button", "button primary", "Create key");
  const form = el("form", "card", field("Name", name), field("Role", role), field("Apps", apps), submit);
  role.onchange = () => {
    apps.required = role.value === "ingest";
    apps.placeholder = apps.required ? "One app, new or known" : "With commas between, or empty for all";
  };
  role.onchange();
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    await create({ name: name.value, role: role.value }, apps.value.trim());
    submit.disabled = false;
  };
  return form;
}

export default async function keysPage({ root, me, signal, setTitle }) {
  setTitle("Apps and keys");
  if (me.role !== "admin") return root.append(empty("Only an admin can manage apps and keys"));
  const [appList, keyList, notice] = [el("div", {}), el("div", {}), el("div", { role: "status" })];
  const made = el("div", { class: "made-keys", role: "status" });

  async function load() {
    const [{ apps }, { keys }] = await Promise.all([get("apps", {}, signal), get("keys", {}, signal)]);
    const listed = (columns, rows) => (rows.length ? table("", columns, el("tbody", {}, ...rows)) : el("p", "muted", "None yet."));
    appList.replaceChildren(listed([["App"], ["Runs", "number"], ["Last run", "number"]], apps.map(appRow)));
    const keyRows = keys.toReversed().map((key) => keyRow(key, revoke));
    keyList.replaceChildren(listed([["Name"], ["Id"], ["Role"], ["Apps"], ["Created"], [""]], keyRows));
  }

  async function change(action) {
    try {
      notice.replaceChildren();
      await action();
      await load();
    } catch (error) {
      notice.replaceChildren(el("div", "card refused", error.message));
    }
  }

  /** A new key stays on the page until it is left, or that key is revoked. */
  async function make(wanted, appsOfEach) {
    for (const apps of appsOfEach) {
      const { id, key } = await send("POST", "keys", { ...wanted, apps });
      const secret = el("div", "toolbar", el("code", "spacer", key), copyButton(key));
      const about = el("div", "muted", `${wanted.name || id}: ${wanted.role} of ${apps?.join(", ") ?? "all apps"}`);
      made.prepend(el("div", { class: "card made", "data-key": id }, el("h2", {}, "Copy this key now. It is not shown again."), secret, about));
    }
  }

  const create = (wanted, typed) =>
    change(async () => {
      if (!typed) return make(wanted, [null]);
      const { question, choices } = appChoices(typed, wanted.role, await get("apps", { typed }, signal));
      if (!question) return make(wanted, choices[0].keys);
      const buttons = choices.map(({ label, keys }, n) => button(label, () => change(() => make(wanted, keys)), n ? "" : "primary"));
      notice.append(el("div", "card question", el("span", "spacer", question), ...buttons));
    });

  function revoke(key) {
    if (!confirm(`Revoke ${key.name || key.id}? Whatever uses it will be refused.`)) return;
    change(async () => {
      await send("DELETE", `keys/${key.id}`);
      made.querySelector(`[data-key="${key.id}"]`)?.remove();
    });
  }

  await load();
  const off = "Keys are off, so the server answers only this machine. Start it with SPANLANE_ADMIN_KEY set to turn them on.";
  const keys = me.keys_on ? [keyForm(create), notice, made, keyList] : [el("div", "card muted", off)];
  const how = "An app is named by its ingest key, or by service.name when it has none.";
  root.append(el("div", "content", el("h1", {}, "Keys"), ...keys, el("h1", {}, "Apps"), el("div", "muted", how), appList));
}
