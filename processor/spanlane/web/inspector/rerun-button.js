// The commands that rerun a run, or all the runs of a problem, on the reader's own machine.

import { el } from "../dom.js";
import { SERVER, get } from "./api.js";
import { button, copyButton, failure, href, loading, moment, status } from "./ui.js";

/** @import { HowToRerun, Run, RunPage } from "spanlane-api" */

document.head.append(el("link", { rel: "stylesheet", href: new URL("rerun-button.css", import.meta.url) }));

const DEFAULT_SERVER = "http://127.0.0.1:4318/";
const PROGRAM = "Put your own program after the two dashes. It gets the run's input in SPANLANE_RERUN_INPUT.";
const TOOLS = "With --tools recorded, tools return their recorded results and don't act. With --tools live, they really run.";

/** Quote a text as one word of a POSIX shell. @param {string} text */
const word = (text) => (/^[\w:./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** @param {string} title @param {string} line */
function command(title, line) {
  const script = SERVER.href === DEFAULT_SERVER ? line : `SPANLANE_URL=${word(SERVER.href.slice(0, -1))} ${line}`;
  return el("section", {}, el("div", "toolbar", el("h3", "spacer", title), copyButton(script)), el("pre", {}, script));
}

/** @param {string[]} sentences */
const paragraphs = (sentences) => sentences.map((sentence) => el("p", "muted", sentence));

/** @param {string} label @param {() => Promise<Node[]>} contents */
function opener(label, contents) {
  const body = el("div", {});
  const panel = el("div", { class: "rerun-panel", popover: "", role: "dialog", "aria-label": label }, el("h2", {}, label), body);
  const load = () => {
    body.replaceChildren(loading());
    contents().then(
      (nodes) => body.replaceChildren(...nodes),
      (error) => body.replaceChildren(failure(error, load)),
    );
  };
  panel.ontoggle = (/** @type {ToggleEvent} */ event) => event.newState === "open" && load();
  const open = button(label, null);
  open.popoverTargetElement = panel;
  return el("span", {}, open, panel);
}

/** @param {HowToRerun} how */
function instructions(how) {
  if (!how.command || !how.save_command) return [el("h3", {}, "This run can't be rerun"), ...paragraphs(how.lacks)];
  const tools = how.tools.length ? [`The run called ${how.tools.join(", ")}. ${TOOLS}`] : [];
  return [
    command("Run your code against the recorded replies", how.command),
    ...paragraphs([PROGRAM, ...tools, ...how.warnings]),
    command("Keep it as a test", how.save_command),
  ];
}

/** @param {Run} run @param {RunPage} page */
function earlierReruns(run, { runs }) {
  const links = runs.map((rerun) =>
    el("a", { href: href(["compare", run.id, rerun.id]) }, status(rerun.status), el("span", "clip", rerun.output_summary ?? rerun.error ?? rerun.name), moment(rerun.started_at)),
  );
  const all = el("a", { href: href(["runs"], { filter: `rerun_of:${run.id}` }) }, "List them");
  return links.length ? [el("div", "toolbar", el("h3", "spacer", "Compare with its reruns"), all), el("nav", {}, ...links)] : [];
}

/** @param {Run} run */
export default function rerunButton(run) {
  return opener("Rerun", async () => {
    const [how, reruns] = await Promise.all([get(`runs/${run.id}/rerun`), get("runs", { filter: `rerun_of:${run.id}`, limit: 5 })]);
    return [...instructions(how), ...earlierReruns(run, reruns)];
  });
}

/** @param {string} filter Keeps the runs of one problem. */
export const rerunManyButton = (filter) =>
  opener("Rerun these runs", async () => [
    command("See how many still have the problem", `spanlane rerun --filter ${word(filter)} --limit 20 --tools recorded -- python app.py`),
    ...paragraphs([PROGRAM, `${TOOLS} A fix inside a tool shows only when it runs.`]),
  ]);
