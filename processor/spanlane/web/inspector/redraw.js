// Drawing a part of a page again without taking the reader's place away.

/** The elements that have a `data-place`, by its value. @param {Element} parent */
const places = (parent) => new Map([...parent.querySelectorAll("[data-place]")].map((node) => [node.getAttribute("data-place"), node]));

/**
 * Replaces the children of `parent`. An element with the same `data-place` as an old one takes over its focus, and stays
 * open if it was an open section.
 * @param {Element} parent
 * @param {() => (Node | string)[]} make
 */
export function redraw(parent, make) {
  const [before, focused] = [places(parent), document.activeElement];
  parent.replaceChildren(...make());
  const successors = [...places(parent)].map(([place, node]) => [before.get(place), node]);
  for (const [old, node] of successors) {
    if (old instanceof HTMLDetailsElement && node instanceof HTMLDetailsElement) node.open = old.open;
  }
  const heir = successors.find(([old]) => old === focused)?.[1];
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * Names an element's place for `redraw`.
 * @param {HTMLElement} node
 * @param {...unknown} place
 */
export function placed(node, ...place) {
  node.dataset.place = JSON.stringify(place);
  return node;
}
