// A captured chain of handlers: what each changed, round by round.

import { el } from "../../dom.js";
import { duration, text } from "../../format.js";
import { send } from "../api.js";
import diffView, { pathLabel } from "../diff-view.js";
import { placed, redraw } from "../redraw.js";
import { badge, button, failure, href } from "../ui.js";
import { blameView, tone } from "./blame.js";
import { inTurn } from "./state.js";

const notice = (...parts) => el("p", "run-notice", ...parts);
const aside = (words) => el("p", "muted", words);
const link = (label, address) => el("a", { class: "button", href: address }, label);

function snapshot(label, value, { hook, round }) {
  if (value == null) return null;
  const body = value.$omitted ? aside("Not recorded: the run's snapshots were over their size limit.") : el("pre", {}, text(value, 2));
  const summary = placed(el("summary", {}, label), hook, round, label, "summary");
  return placed(el("details", "chain-state", summary, body), hook, round, label);
}

function editView({ changed, changes }) {
  if (changes.length) return diffView(changes);
  return changed && aside("It changed, but the snapshots were over the run's size limit.");
}

function skipControls(state, step, outcome) {
  const { app, session_id: session } = state.run;
  const command = async (words, then) => {
    try {
      then((await send("POST", "capture/command", { command: words, app, session })).message);
    } catch (error) {
      outcome.replaceChildren(el("p", { class: "run-notice", role: "alert" }, error.message));
    }
  };
  const capture = () => command("next", () => (location.hash = href(["capture"], { app, session })));
  const told = (message) => outcome.replaceChildren(notice(message, placed(button("Capture the next message", capture), step.span_id, "capture")));
  const node = button("Skip", () => command(`disable ${step.handler}${session ? "" : " global"}`, told));
  node.title = session ? "In this session's captured messages" : "In all captured messages";
  return placed(node, step.span_id, "skip");
}

function stepView(state, round, step, outcomes) {
  const name = el("button", { type: "button", class: "clip chain-name", title: "Show this step" }, step.handler);
  name.onclick = () => state.select(step.span_id);
  if (!outcomes.has(step.span_id)) outcomes.set(step.span_id, el("div", { role: "status" }));
  const outcome = outcomes.get(step.span_id);
  const skipped = step.status === "skipped";
  const about = [step.category, step.priority != null && `priority ${step.priority}`].filter(Boolean).join(" · ");
  const head = el(
    "div",
    "toolbar",
    el("i", `chain-dot ${tone(round, step.span_id)}`),
    placed(name, step.span_id, "name"),
    el("span", "muted", about),
    el("span", "spacer"),
    skipped ? badge("skipped", "amber") : !step.edit.changed && badge(step.edit.changed === false ? "no change" : "not recorded"),
    step.status === "error" && badge("error", "red"),
    step.slow && badge("slow", "red"),
    !skipped && el("span", "number muted", duration(step.duration_ms)),
    state.me.role === "admin" && skipControls(state, step, outcome),
  );
  const cut = step.cut.length > 0 && aside(`Only the start was recorded of: ${step.cut.map(pathLabel).join(", ")}.`);
  const error = step.error && el("pre", "chain-error", step.error);
  return [
    step.between && el("li", "chain-step between", aside("Changed between handlers, by code that was not recorded"), editView(step.between)),
    el("li", { class: "chain-step", "data-span": step.span_id }, head, outcome, error, editView(step.edit), cut),
  ];
}

function roundView(state, round, blamed, outcomes, signal) {
  const steps = el("ol", "chain-steps", ...round.steps.flatMap((step) => stepView(state, round, step, outcomes)));
  const show = (span) => {
    state.select(span);
    [...steps.children].find((node) => node.dataset.span === span).scrollIntoView({ block: "nearest" });
  };
  const texts = blamed.filter((each) => each.hook === round.hook && each.round === round.round);
  const summary = round.changed_fields.length ? ["Changed", ...round.changed_fields.map((field) => badge(field))] : [];
  return el(
    "section",
    "chain-round",
    el("div", "toolbar", el("h2", {}, `Round ${round.round}`), el("code", "spacer muted", round.hook), el("span", "toolbar muted", ...summary)),
    snapshot("Entry state", round.entry, round),
    steps,
    texts.length > 0 && el("h2", {}, "Who wrote what"),
    texts.length > 0 && blameView(round, texts, show, signal),
    snapshot("Final state", round.final, round),
  );
}

function draw(state, chain, { texts }, outcomes, signal) {
  const skipped = new Set(chain.rounds.flatMap((round) => round.steps.filter((step) => step.status === "skipped").map((step) => step.handler)));
  const compare = chain.previous_run_id && link("Compare with a run that skipped nothing", href(["compare", chain.previous_run_id, state.run.id]));
  return el(
    "div",
    "chain",
    skipped.size > 0 && notice(`Skipped in this run: ${[...skipped].join(", ")}`, compare),
    chain.snapshots_removed && notice("This run's snapshots were removed: an app keeps only the newest, and an admin can clear them."),
    chain.step_limit_reached && notice("The run reached its limit of steps. Later handlers were not recorded."),
    ...chain.rounds.map((round) => roundView(state, round, texts, outcomes, signal)),
  );
}

export default async function (state) {
  const node = el("div", "run-scroll");
  // The answer to each step's Skip outlives the drawings of a run in progress.
  const outcomes = new Map();
  let latest, drawn, drawing;
  const mark = () => node.querySelectorAll("[data-span]").forEach((each) => (each.ariaCurrent = each.dataset.span === state.selected.span));
  const load = inTurn(async () => {
    try {
      const answers = await Promise.all([state.get("/handlers"), state.get("/handlers/blame")]);
      // Drawing again would lose the reader's selection.
      if (drawn === (drawn = JSON.stringify(answers))) return;
      drawing?.abort();
      drawing = new AbortController();
      redraw(node, () => [draw(state, ...answers, outcomes, AbortSignal.any([state.signal, drawing.signal]))]);
      mark();
    } catch (error) {
      drawn = null;
      node.replaceChildren(failure(error, load));
    }
  });
  state.watch(["span"], mark);
  state.watch(["run", "tab"], () => {
    if (state.query.get("tab") === "handlers") latest = load();
  });
  await latest;
  return node;
}
