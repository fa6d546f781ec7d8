// A run's scores, and a form to rate it or comment on it.

import { el } from "../dom.js";
import { count } from "../format.js";
import { drawing } from "../icons.js";
import { get, queryString, send } from "./api.js";
import { badge, button, href, moment } from "./ui.js";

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

const row = (run, score, removeButton) =>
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
      el("span", {}, score.author ? `by ${score.author}` : score.source),
      moment(score.time),
      removeButton,
    ),
    score.explanation && el("p", { class: "score-why", dir: "auto" }, score.explanation),
  );

const isVote = (score) => score.name === "feedback" && RATINGS.some(({ label }) => label === score.label);
const isComment = (score) => score.name === "feedback" && score.label === "comment";

/** The count of votes, then the newest score of each other name. A comment judges nothing, so it has no chip. */
function chipsOf(scores) {
  const votes = scores.filter(isVote);
  const counts = RATINGS.map(({ label }) => [votes.filter((vote) => vote.label === label).length, label]);
  const tally = counts.filter(([given]) => given).map((each) => each.join(" "));
  const others = scores.filter((score) => !isVote(score) && !isComment(score));
  const latest = others.filter((score, n) => others.findIndex(({ name }) => name === score.name) === n);
  return [...(votes.length ? [badge(`feedback ${tally.join(", ")}`)] : []), ...latest.map(chip)].slice(0, CHIPS);
}

function thumb(rating, vote) {
  const attributes = { type: "button", class: `button score-${rating.label}`, title: rating.title, "aria-label": rating.title };
  const node = el("button", { ...attributes, "aria-pressed": "false" }, drawing(THUMB));
  node.onclick = () => vote(rating);
  return node;
}

/** A comment is a score of its own. It keeps its id until it is saved, so sending it again adds no second one. */
function commentForm(change, post) {
  let id = newId();
  const comment = el("input", { class: "field", "aria-label": "Comment", placeholder: "Add a comment", maxlength: 10_000 });
  const form = el("form", "score-form", comment, el("button", { type: "submit", class: "button" }, "Send"));
  form.onsubmit = (event) => {
    event.preventDefault();
    change(async () => {
      const explanation = comment.value.trim();
      if (!explanation) return comment.focus();
      await post({ id, label: "comment", explanation });
      [id, comment.value] = [newId(), ""];
    });
  };
  return form;
}

export default function scores(run) {
  const path = `runs/${run.id}/scores`;
  const chips = el("span", "score-chips");
  const opener = el("summary", "button", "Scores");
  const list = el("ul", "score-list");
  const note = el("p", { class: "score-note", role: "status" }, "Loading scores…");
  const problem = el("p", { class: "score-note score-failed", role: "alert" });
  let loaded = null;
  let changing;

  async function load() {
    try {
      const page = await get(path, { limit: SHOWN });
      loaded = page;
      list.replaceChildren(...page.scores.map((score) => row(run, score, page.removable.includes(score.id) && removeButton(score))));
      chips.replaceChildren(...chipsOf(page.scores));
      thumbs.forEach((node, n) => node.setAttribute("aria-pressed", RATINGS[n].label === page.vote));
      opener.textContent = page.scores.length ? `Scores (${page.scores.length}${page.next ? "+" : ""})` : "Scores";
      const empty = page.scores.length ? "" : "No scores yet. Rate this run, or send an evaluator's results.";
      note.textContent = page.next ? `The newest ${count(SHOWN, "score")}. The API has them all.` : empty;
    } catch (error) {
      note.textContent = "";
      problem.textContent = `Could not load the scores: ${error.message}`;
    }
  }

  /** Changes are made one at a time, each on what the one before it left. */
  function change(action) {
    changing = changing.then(async () => {
      problem.textContent = "";
      try {
        await action();
        await load();
      } catch (error) {
        problem.textContent = `Not saved: ${error.message}`;
      }
    });
  }

  const post = (score) => send("POST", path, { name: "feedback", ...score });
  const remove = (id) => send("DELETE", `${path}${queryString({ id })}`);

  function removeButton(score) {
    const onClick = () => {
      if (score.explanation && !confirm("Remove this feedback and its comment?")) return;
      // The button is about to go, and the panel would close if the focus went with it.
      panel.focus();
      change(() => remove(score.id));
    };
    return button("Remove", onClick, "score-remove");
  }

  /** Pressing the chosen thumb again takes the vote back. */
  const vote = ({ label, value }) =>
    change(async () => {
      const { vote_id: id, vote: given } = loaded ?? (await get(path, { limit: 1 }));
      await (given === label ? remove(id) : post({ id, label, value }));
    });

  const thumbs = RATINGS.map((rating) => thumb(rating, vote));
  const panel = el("div", { class: "score-panel", tabindex: -1 }, commentForm(change, post), list, note);
  const more = el("details", {}, opener, panel);
  const section = el("section", { class: "scores", "aria-label": "Scores" }, problem, chips, ...thumbs, more);
  more.ontoggle = () => more.open && (changing = changing.then(load));
  section.addEventListener("focusout", ({ relatedTarget }) => {
    if (document.hasFocus() && !section.contains(relatedTarget)) more.open = false;
  });
  section.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    more.open = false;
    opener.focus();
  };
  changing = load();
  return section;
}
