// A range of whole days in the reader's zone. It applies only when it is submitted, never while a year is being typed.

import { el } from "../dom.js";

/** @param {string} day @param {number} daysLater */
function midnight(day, daysLater) {
  if (!day) return null;
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return time.toISOString().replace(".000", "");
}

/** @param {(since: string | null, until: string | null) => void} onApply @returns {HTMLFormElement} */
export function dateRange(onApply) {
  const [first, last] = ["from", "to"].map((name) => el("input", { class: "field", type: "date", name, min: "1971-01-01", max: "2199-12-31" }));
  const submit = el("button", "button", "Apply");
  const form = el("form", "toolbar", el("label", "muted", "From ", first), el("label", "muted", "To ", last), submit);
  form.oninput = () => last.setCustomValidity(last.value && last.value < first.value ? "The last day is before the first." : "");
  form.onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    onApply(midnight(first.value, 0), midnight(last.value, 1));
  };
  return form;
}
