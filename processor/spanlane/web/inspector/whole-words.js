// Widens a diff's edits to whole words in scripts without spaces. The browser has dictionaries for them.

/** @typedef {{op: string, text: string}} Piece */

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
const REACH = 40;
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/**
 * How many characters before and after a place belong to the word that a cut there would split.
 * @param {string} text
 * @param {number} at
 */
function overhang(text, at) {
  const from = Math.max(0, at - REACH);
  const word = segmenter.segment(text.slice(from, at + REACH)).containing(at - from);
  if (!word || from + word.index === at || !UNSPACED.test(word.segment)) return [0, 0];
  const back = at - from - word.index;
  return [back, word.segment.length - back];
}

/**
 * @param {Piece[]} pieces
 * @returns {Piece[]}
 */
export function inWholeWords(pieces) {
  const sides = ["added", "removed"].map((other) => pieces.map((piece) => (piece.op === other ? "" : piece.text)).join(""));
  if (!sides.some((side) => UNSPACED.test(side))) return pieces;
  /** @type {Piece[]} */
  const widened = [];
  let [at, editFrom] = [[0, 0], [0, 0]];
  /** @param {number[]} to */
  const endEdit = (to) => ["removed", "added"].forEach((op, n) => widened.push({ op, text: sides[n].slice(editFrom[n], to[n]) }));
  for (const { op, text } of pieces) {
    const start = at;
    at = [at[0] + (op === "added" ? 0 : text.length), at[1] + (op === "removed" ? 0 : text.length)];
    if (op !== "same") continue;
    const head = Math.max(...sides.map((side, n) => overhang(side, start[n])[1]));
    const tail = Math.max(...sides.map((side, n) => overhang(side, at[n])[0]));
    if (head + tail >= text.length) continue;
    endEdit(start.map((place) => place + head));
    widened.push({ op, text: text.slice(head, text.length - tail) });
    editFrom = at.map((place) => place - tail);
  }
  endEdit(at);
  return widened.filter((piece) => piece.text);
}
