// The reader's place in the list of runs, kept in the browser's history so that Back returns to it.

/**
 * The place is a row and its height on the screen, since runs that arrive meanwhile move every row.
 * @param {HTMLElement} scroller @param {Event} click
 */
export function rememberPlace(scroller, { target }) {
  const row = target instanceof Element && target.closest("[data-run]");
  const place = row && { run: row.getAttribute("data-run"), top: row.getBoundingClientRect().top };
  history.replaceState({ scrollTop: scroller.scrollTop, ...place }, "");
}

/** @param {HTMLElement} scroller */
export function restorePlace(scroller) {
  const { scrollTop = 0, run, top } = history.state ?? {};
  scroller.scrollTop = scrollTop;
  const row = [...scroller.querySelectorAll("[data-run]")].find((each) => each.getAttribute("data-run") === run);
  if (!row) return;
  scroller.scrollTop += row.getBoundingClientRect().top - top;
  if (document.activeElement === document.body) row.querySelector("a")?.focus({ preventScroll: true });
}
