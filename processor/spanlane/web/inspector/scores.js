// A run's scores, and a form to rate it or comment on it.

import { el } from "../dom.js";
import { count } from "../format.js";
import { drawing } from "../icons.js";
import { get, send } from "./api.js";
import { badge, href, moment } from "./ui.js";

const SHOWN = 200;
const CHIPS = 3;
const THUMB = "M7 11v9H3v-9zM7 11l4-8c2 0 3 1 3 3l-.6 3H19c1.5 0 2.3 1 2 2.5l-1.5 6.5c-.3 1.3-1 2-2.5 2H7";
const RATINGS = [
  { label: "up", value: 1, title: "Good run" },
  { label: "down", value: 0, title: "Bad run" },
];

document.head.append(el("link", { rel: "stylesheet", href: new URL("scores.css", import.meta.url) }));

// Not randomUUID, which a page served over plain HTTP lacks.
const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

const figure = (score) => (score.value == null ? "" : `${+score.value.toPrecision(6)}`);

const chip = (score) => badge(`${score.name} ${score.label ?? score.error ?? figure(score)}`, score.error ? "red" : "");

const row = (run, score) =>
  el(
    "li",
    "score",
    el("strong", {}, score.name),
    score.value != null && el("code", { title: score.value }, figure(score)),
    score.label && badge(score.label),
    score.error && badge(score.error, "red"),
    el(
      "span",
      "score-origin",
      score.span_id && el("a", { href: href(["runs", run.id], { span: score.span_id }) }, "Step"),
      el("span", {}, score.source),
      moment(score.time),
    ),
    score.explanation && el("p", { class: "score-why", dir: "auto" }, score.explanation),
  );

/** A thumb is saved at once. Until a comment is sent, the other thumb or the comment replaces that same score. */
function feedback(save) {
  let id = newId();
  let rating = null;
  let saving = Promise.resolve();
  const comment = el("input", { class: "field", "aria-label": "Comment", placeholder: "Add a comment", maxlength: 10_000 });
  const thumbs = RATINGS.map((each) => {
    const attributes = { type: "button", class: `button score-${each.label}`, title: each.title, "aria-label": each.title };
    const button = el("button", { ...attributes, "aria-pressed": "false" }, drawing(THUMB));
    button.onclick = () => inTurn(async () => (await give(each)) && choose(each));
    return button;
  });
  const inTurn = (step) => (saving = saving.then(step));
  const give = (chosen, explanation) =>
    save({ id, name: "feedback", value: chosen?.value, label: chosen?.label ?? "comment", explanation });
  function choose(chosen) {
    rating = chosen;
    thumbs.forEach((button, n) => button.setAttribute("aria-pressed", RATINGS[n] === chosen));
  }
  const form = el("form", "score-form", comment, el("button", { type: "submit", class: "button" }, "Send"));
  form.onsubmit = (event) => {
    event.preventDefault();
    inTurn(async () => {
      const explanation = comment.value.trim();
      if (!explanation) return comment.focus();
      if (!(await give(rating, explanation))) return;
      [id, comment.value] = [newId(), ""];
      choose(null);
    });
  };
  return { thumbs, form };
}

export default function scores(run) {
  const path = `runs/${run.id}/scores`;
  const chips = el("span", "score-chips");
  const opener = el("summary", "button", "Scores");
  const list = el("ul", "score-list");
  const note = el("p", { class: "score-note", role: "status" }, "Loading scores…");
  const problem = el("p", { class: "score-note score-failed", role: "alert" });

  async function load() {
    try {
      const page = await get(path, { limit: SHOWN });
      list.replaceChildren(...page.scores.map((score) => row(run, score)));
      // Of each name, the newest.
      const latest = page.scores.filter((score, n, all) => all.findIndex(({ name }) => name === score.name) === n);
      chips.replaceChildren(...latest.slice(0, CHIPS).map(chip));
      opener.textContent = page.scores.length ? `Scores (${page.scores.length}${page.next ? "+" : ""})` : "Scores";
      const empty = page.scores.length ? "" : "No scores yet. Rate this run, or send an evaluator's results.";
      note.textContent = page.next ? `The newest ${count(SHOWN, "score")}. The API has them all.` : empty;
    } catch (error) {
      note.textContent = "";
      problem.textContent = `Could not load the scores: ${error.message}`;
    }
  }

  async function save(score) {
    problem.textContent = "";
    try {
      await send("POST", path, score);
    } catch (error) {
      problem.textContent = `Not saved: ${error.message}`;
      return false;
    }
    await load();
    return true;
  }

  const { thumbs, form } = feedback(save);
  const more = el("details", {}, opener, el("div", { class: "score-panel", tabindex: -1 }, form, list, note));
  const section = el("section", { class: "scores", "aria-label": "Scores" }, problem, chips, ...thumbs, more);
  more.ontoggle = () => more.open && load();
  section.addEventListener("focusout", ({ relatedTarget }) => {
    if (document.hasFocus() && !section.contains(relatedTarget)) more.open = false;
  });
  section.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    more.open = false;
    opener.focus();
  };
  load();
  return section;
}
