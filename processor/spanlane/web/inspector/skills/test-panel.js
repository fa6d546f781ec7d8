// Testing a version in a connected app: typed inputs, examples, results and history.

import { el } from "../../dom.js";
import { count, duration, text } from "../../format.js";
import { parse } from "../../stream.js";
import { get, send } from "../api.js";
import { badge, button, href, loading, moment } from "../ui.js";
import { typeInWords, withNested } from "./shapes.js";
import { highlight, hold, json, labelled, notice, section, skillPath, typed } from "./shared.js";

const POLL_MS = 2000;
const NOBODY = "No app is connected that can test this version. Start one that has the skill and has opted in to tests; this page will notice.";
const HUNG = "The app did not answer in time.";
const AVAILABILITY = new Map([[true, ["available", "green"]], [false, ["missing", "red"]], [null, ["not checked", ""]]]);

function inputFor(field) {
  const choices = field.enum ?? (field.type === "boolean" ? [true, false] : null);
  const placeholder = field.default === undefined ? "" : `Default: ${JSON.stringify(field.default)}`;
  const attributes = { class: "field", "data-path": field.name, placeholder };
  const node = choices
    ? el("select", attributes, new Option(placeholder, ""), ...choices.map((choice) => new Option(text(choice), text(choice))))
    : el(["integer", "number"].includes(field.type) ? "input" : "textarea", { ...attributes, rows: 2 });
  let read = hold(node, undefined);
  const about = el("span", "muted", ` ${typeInWords(field)}${field.required ? ", required" : ""}${field.description ? ` · ${field.description}` : ""}`);
  const nested = withNested(field).slice(1).map((each) => el("span", {}, `${each.name}: ${typeInWords(each)}${each.required ? ", required" : ""}`));
  return {
    node: labelled(el("span", {}, el("code", {}, field.name), about), node, ...nested),
    load: (values) => (read = hold(node, Object.hasOwn(values, field.name) ? values[field.name] : undefined)),
    read: () => [field.name, read((written) => typed(written, field.type, field.name))],
  };
}

function result(test, open) {
  const hung = test.outcome === "timeout";
  const side = (title, value) => value != null && el("div", {}, el("div", "muted", title), el("pre", "block capped", json(value)));
  const summary = el(
    "summary",
    "toolbar",
    badge(test.passed ? "passed" : "failed", test.passed ? "green" : "red"),
    el("span", "spacer clip", test.case),
    test.outcome !== "ok" && badge(test.outcome),
    el("span", "muted", [test.app, duration(test.duration_ms)].filter(Boolean).join(" · ")),
    el("span", "muted", moment(test.created_at)),
    test.run_id && el("a", { href: href(["runs", test.run_id]) }, "Open run"),
  );
  const problem = hung ? notice("amber", el("strong", {}, HUNG), test.error && ` ${test.error}`) : test.error && notice(test.passed ? "" : "red", test.error);
  const sides = el("div", "sides", side("Input", test.input), side("Output", test.output), side("Expected", test.expected));
  return el("details", { class: "result", open }, summary, el("div", "entries", problem, sides));
}

function report({ tests, dependencies, warnings }) {
  const passed = tests.filter((test) => test.passed).length;
  const check = ({ kind, name, available }) => {
    const [word, tone] = AVAILABILITY.get(available);
    return badge(`${kind} ${name}: ${word}`, tone);
  };
  return section(
    `${passed} of ${count(tests.length, "test")} passed`,
    ...warnings.map((warning) => notice("amber", warning)),
    dependencies.length && el("div", "chips", el("span", "muted", "Dependencies"), ...dependencies.map(check)),
    el("div", {}, ...tests.map((test) => result(test, tests.length === 1 || !test.passed))),
  );
}

export async function testTab({ skill, ref, signal }) {
  const inputs = skill.inputs.map(inputFor);
  const [results, history, absent] = [el("div", { class: "outcome", "aria-live": "polite" }), el("div", "history"), notice("amber", NOBODY)];
  const where = el("select", { class: "field", "aria-label": "App" });
  const seconds = el("input", { class: "field seconds", type: "number", value: 30, min: 1, max: 300 });
  let known;

  async function loadTesters() {
    const { testers } = await get(skillPath(ref, "testers"), {}, signal);
    const places = testers.map(({ app, environment }) => [`In ${app}${environment && ` (${environment})`}`, json({ app, environment })]);
    if (known === json(places)) return;
    known = json(places);
    const options = places.map(([label, value]) => new Option(label, value, false, value === where.value));
    // A test has real effects, so among several places none is chosen for the reader.
    where.replaceChildren(...(options.length > 1 ? [new Option("Choose an app", "")] : []), ...options);
    [absent.hidden, where.hidden] = [testers.length > 0, !testers.length];
  }

  async function loadHistory() {
    const { tests } = await get(skillPath(ref, "tests"), {}, signal);
    history.replaceChildren(...(tests.length ? tests.map((test) => result(test, false)) : [el("p", "muted", "Never tested.")]));
  }

  async function run(wanted) {
    one.disabled = all.disabled = true;
    highlight(form);
    results.replaceChildren(loading("Waiting for the app…"));
    try {
      const request = { ...parse(where.value), timeout: Number(seconds.value) || undefined, ...wanted() };
      results.replaceChildren(report(await send("POST", skillPath(ref, "tests"), request, signal)));
      await loadHistory();
    } catch (error) {
      highlight(form, error.field);
      results.replaceChildren(notice("red", error.message));
    }
    one.disabled = all.disabled = false;
  }

  const one = el("button", "button primary", "Run");
  const all = button("Run all", () => run(() => ({ suite: true })));
  const examples = skill.examples.map(({ input }, n) => button(`Example ${n + 1}`, () => inputs.forEach(({ load }) => load(input))));
  const form = el(
    "form",
    "card entries",
    examples.length && el("div", "toolbar", el("span", "muted", "Load"), ...examples),
    ...inputs.map(({ node }) => node),
    el("div", "toolbar", one, all, where, el("label", "toolbar muted", "Seconds to wait", seconds)),
    el("p", "muted", "Run all sends every example, and boundary cases. The app really runs them, with their effects."),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    run(() => ({ input: Object.fromEntries(inputs.map(({ read }) => read())) }));
  };

  await Promise.all([loadTesters(), loadHistory()]);
  // A failed look changes nothing; running a test reports what is wrong.
  const poll = () => setTimeout(() => signal.aborted || loadTesters().then(poll, poll), POLL_MS);
  poll();
  return [absent, form, results, section("History", history)];
}
