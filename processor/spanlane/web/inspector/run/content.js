// A step's texts, messages and media. What the server cut is fetched only on a click, unless it is a stack.

import { el } from "../../dom.js";
import { count, text } from "../../format.js";
import { button } from "../ui.js";
import { layOut } from "./json-layout.js";
import { outsideLink, webAddress } from "./links.js";
import { stackView } from "./stack.js";

const ROLES = ["system", "user", "assistant", "tool"];
// SVG is left out: it is a document, not a picture.
const PLAYABLE = /^(?:(image)\/(?:png|jpeg|gif|webp|avif)|(audio|video)\/[\w.+-]+)$/;

const dig = (holder, path) => path.reduce((value, key) => value?.[key], holder);

/** An element that is filled when it is first opened. */
export function folded(label, fill, kind = "") {
  const node = el("details", `fold-out ${kind}`, el("summary", {}, label));
  node.ontoggle = () => node.children.length === 1 && node.append(...[fill()].flat());
  return node;
}

export class Content {
  #load;
  #whole;

  /** `load` fetches the step with nothing cut. */
  constructor(step, load) {
    this.step = step;
    this.#load = load;
  }

  /** The value at a path in the step, as text. */
  value(path, kind = "code") {
    const show = (value, isCut = false) =>
      el("pre", { class: kind, dir: "auto" }, kind === "code" && typeof value === "string" ? layOut(value, isCut) : text(value, 2));
    const length = this.#cutLength(path);
    const node = el("div", "value", show(dig(this.step, path), length > 0));
    if (length) node.append(this.#onRequest(`Show all (${count(length, "character")})`, path, node, show));
    return node;
  }

  /** The stack trace at a path in the step. It is fetched whole, since what matters may be at its end. */
  async stack(path) {
    const step = this.#cutLength(path) ? await this.#load().catch(() => null) : this.step;
    return step ? stackView(text(dig(step, path))) : this.value(path);
  }

  /** An object's fields, by name. */
  fields(path) {
    const rows = Object.keys(dig(this.step, path)).sort();
    return el("dl", "fields", ...rows.flatMap((key) => [el("dt", {}, key), el("dd", {}, this.value([...path, key]))]));
  }

  message(path) {
    const { role, parts } = dig(this.step, path);
    const kind = ROLES.includes(role) ? role : "other";
    const body = parts.map((part, n) => this.#part(part, [...path, "parts", n]));
    return el("div", `said ${kind}`, el("div", "role", text(role)), ...body);
  }

  #part(part, path) {
    const caption = (...words) => el("div", "caption", ...words);
    const inner = (key, kind) => this.value([...path, key], kind);
    switch (part.type) {
      case "text":
        return inner("content", "prose");
      case "reasoning":
        return el("div", "muted", caption("Reasoning"), inner("content", "prose"));
      case "tool_call":
        return el("div", {}, caption("Calls ", el("b", {}, text(part.name))), inner("arguments"));
      case "tool_call_response":
        return el("div", {}, part.is_error && caption("Failed"), inner("response"));
      case "blob":
        return this.#media(part, [...path, "content"]);
      case "uri": {
        const address = !this.#cutLength(path) && webAddress(part.uri);
        const shown = address ? outsideLink(address, address) : inner("uri");
        return el("div", {}, caption(`${text(part.modality) || "Media"}, not loaded`), shown);
      }
      default:
        return this.value(path);
    }
  }

  #media(part, path) {
    const type = text(part.mime_type);
    const [, image, other] = PLAYABLE.exec(type) ?? [];
    const show = (data) => {
      if (!image && !other) return el("pre", "code", text(data));
      const src = `data:${type};base64,${text(data).replaceAll("-", "+").replaceAll("_", "/")}`;
      const media = image ? el("img", { src, alt: "An image in the message" }) : el(other, { src, controls: "" });
      media.onerror = () => media.replaceWith(el("span", "muted", `This ${type} can't be shown.`));
      return media;
    };
    const node = el("div", "value");
    const size = `${Math.ceil((this.#cutLength(path) * 0.75) / 1000).toLocaleString("en")} kB`;
    node.append(this.#onRequest(`Load ${type || "data"} (${size})`, path, node, show));
    return node;
  }

  #cutLength(path) {
    const within = this.step.cut.filter((cut) => path.every((key, n) => cut.path[n] === key));
    return within.reduce((sum, cut) => sum + cut.length, 0);
  }

  #onRequest(label, path, node, show) {
    const ask = button(label, async () => {
      ask.ariaBusy = true;
      try {
        node.replaceChildren(show(dig(await (this.#whole ??= this.#load()), path)));
      } catch (error) {
        this.#whole = ask.ariaBusy = null;
        ask.textContent = `${error.message} Try again`;
      }
    });
    return ask;
  }
}
