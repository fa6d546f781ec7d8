// Building SVG. Marks are placed by attributes and coloured by classes, because pages may have no inline style.

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/**
 * A link whose label is both its tooltip and its accessible name.
 * @param {string} href
 * @param {string} label
 * @param {string} kind Its classes.
 * @param {...Node} shapes
 */
export const svgLink = (href, label, kind, ...shapes) =>
  svg("a", { href, class: kind, "aria-label": label }, svg("title", {}, label), ...shapes);

/** @param {number} share */
export const percent = (share) => `${(share * 100).toFixed(3)}%`;
