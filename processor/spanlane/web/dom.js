// Building and updating elements. Strings only ever become text nodes.

/** An element. Null and false children and attributes are left out. */
export function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

/** Give `parent` these children. Those already in place are not touched, so they keep focus and scroll. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** A shadow root with a stylesheet of this folder. `content` joins it once styled, and `ready` says when. */
export function styledRoot(host, sheet, ...content) {
  const root = host.attachShadow({ mode: "open" });
  const link = el("link", { rel: "stylesheet", href: new URL(sheet, import.meta.url) });
  root.append(link);
  const loaded = new Promise((resolve) => (link.onload = link.onerror = resolve));
  return loaded.then(() => root.append(...content));
}

/** Elements kept from one drawing to the next. */
export class Keyed {
  #before = new Map();
  #now = new Map();

  /** The element for `key`, made again only if one of `inputs` changed. `make` is given the one it replaces. */
  get(key, inputs, make) {
    let entry = this.#before.get(key);
    if (entry?.inputs.length !== inputs.length || inputs.some((input, i) => input !== entry.inputs[i])) {
      entry = { inputs, node: make(entry?.node) };
    }
    this.#now.set(key, entry);
    return entry.node;
  }

  /** Forget those that this drawing did not ask for. */
  sweep() {
    [this.#before, this.#now] = [this.#now, new Map()];
  }
}
