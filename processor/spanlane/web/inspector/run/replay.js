// Play a run again, step by step or against the clock.

import { el } from "../../dom.js";
import { duration } from "../../format.js";
import { button } from "../ui.js";

const SPEEDS = [0.1, 0.5, 1, 2, 10, 100];
// Browsers refuse a page that rewrites its address much more often.
const TICK_MS = 150;

export function replay(state) {
  let steps, timer, playing;
  const slider = el("input", { type: "range", min: 0, step: "any", "aria-label": "Position" });
  const clock = el("span", "muted number");
  const speed = el("select", { class: "field", "aria-label": "Speed" });
  speed.append(...SPEEDS.map((times) => el("option", { value: times, selected: times === 1 && "" }, `${times}×`)));

  const load = async () => {
    const { steps: list } = await state.get("/replay", { view: state.view });
    return list.map(({ span_id: span, nth, start_ms }) => ({ span, nth: nth || null, at: +start_ms.toFixed(3) }));
  };
  /** The steps are fetched at the first use, as a huge run has megabytes of them. */
  const withSteps = (action) => async () => {
    node.ariaBusy = true;
    const list = await (steps ??= load()).catch((error) => {
      pause();
      steps = null;
      clock.textContent = error.message;
    });
    node.ariaBusy = null;
    if (list?.length) action(list);
  };
  /** With no span in the address, the end shows the step that matters, such as the one where the run failed. */
  const end = () => ({ span: null, nth: null, at: state.run.duration_ms });
  const seek = (list, at) =>
    state.set(at >= state.run.duration_ms ? end() : { ...(list.findLast((step) => step.at <= at) ?? list[0]), at: +at.toFixed(3) });

  function pause() {
    clearTimeout(timer);
    playing = null;
    play.textContent = "Play";
  }
  function start() {
    const mine = (playing = {});
    let [at, before] = [state.at !== null && state.at < state.run.duration_ms ? state.at : 0, null];
    play.textContent = "Pause";
    const tick = withSteps((list) => {
      if (playing !== mine || state.signal.aborted) return;
      const now = performance.now();
      at = Math.min(at + (now - (before ?? now)) * speed.value, state.run.duration_ms);
      before = now;
      seek(list, at);
      if (at < state.run.duration_ms) timer = setTimeout(tick, TICK_MS);
      else pause();
    });
    tick();
  }
  /** The stop at which the replay stands, or -1 before it has begun. */
  function position(stops) {
    const [span, nth] = [state.query.get("span"), state.selected.nth];
    if (!span && state.at === null) return -1;
    const chosen = (stop) => stop.span === span && (!span || (stop.nth ?? 0) === nth);
    // Turns can share a span, so the time tells them apart.
    const found = [(stop) => chosen(stop) && stop.at === state.at, chosen].map((test) => stops.findLastIndex(test));
    return found.find((index) => index >= 0) ?? stops.findLastIndex((stop) => stop.at <= (state.at ?? -1));
  }
  const stepBy = (label, title, by) => {
    const move = withSteps((list) => {
      pause();
      const stops = [...list, end()];
      state.set(stops[Math.max(Math.min(position(stops) + by, list.length), 0)]);
    });
    return Object.assign(button(label, move), { title, ariaLabel: title });
  };

  const play = button("Play", () => (playing ? pause() : start()), "play");
  const stop = button("Stop", () => {
    pause();
    state.set({ at: null });
  });
  slider.oninput = () => {
    pause();
    const at = slider.valueAsNumber;
    timer = setTimeout(withSteps((list) => seek(list, at)), TICK_MS / 3);
  };
  const controls = [stepBy("‹", "Previous step", -1), play, stepBy("›", "Next step", 1), slider, clock, speed, stop];
  const node = el("div", { class: "run-replay", role: "group", "aria-label": "Replay" }, ...controls);
  state.watch(["run", "view"], () => (steps = null));
  state.watch(["run", "at"], () => {
    slider.max = state.run.duration_ms;
    slider.value = state.at ?? state.run.duration_ms;
    slider.ariaValueText = clock.textContent = duration(slider.valueAsNumber);
    stop.disabled = state.at === null;
  });
  return node;
}
