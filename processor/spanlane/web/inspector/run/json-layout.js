// Indents JSON without parsing it into values, which would respell numbers and reorder keys.

import { parse } from "../../stream.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$)|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/gs;
const LITERAL = /^(?:["{}[\],:]|(?:-?\d[\d.eE+-]*|true|false|null)$)/;
const DEEPEST = 40;

/**
 * The text with one value on each line if it is a JSON object or array, and otherwise as it is.
 * @param {string} text
 * @param {boolean} isCut Whether the text is only the start of what was recorded.
 */
export function layOut(text, isCut) {
  if (!/^\s*[[{]/.test(text)) return text;
  const tokens = text.match(TOKEN) ?? [];
  const isJson = isCut ? tokens.slice(0, -1).every((token) => LITERAL.test(token)) : parse(text) !== undefined;
  if (!isJson) return text;
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), DEEPEST))}`;
  const spaced = tokens.map((token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    if (token === ":") return ": ";
    // Many senders escape every letter outside ASCII, which nobody can read.
    return token.includes("\\u") && parse(token) !== undefined ? JSON.stringify(parse(token)) : token;
  });
  return spaced.join("");
}
