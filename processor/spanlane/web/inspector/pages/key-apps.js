// What to make of the text in the Apps box, and what to ask before a key is made for it.

/** @typedef {{label: string, keys: string[][]}} Choice A button's label, and the apps of each key that it makes. */

/** @param {string[]} names */
const quoted = (names) => new Intl.ListFormat("en").format(names.map((name) => `“${name}”`));

/**
 * With no question, there is one choice.
 * @param {string} typed
 * @param {string} role
 * @param {{apps: {name: string}[], meant: string[]}} answer The server's list of apps, and its reading of the text.
 * @returns {{question: string, choices: Choice[]}}
 */
export function appChoices(typed, role, { apps, meant }) {
  const parts = apps.some(({ name }) => name === typed) ? [typed] : typed.split(",");
  const names = [...new Set(parts.map((part) => part.trim()).filter(Boolean))];
  if (!names.length) throw new Error("Name an app, with commas only between names.");

  /** @param {string[]} chosen @returns {Choice} */
  const choice = (chosen) =>
    role === "ingest" && chosen.length > 1
      ? { label: `Create a key each for ${quoted(chosen)}`, keys: chosen.map((name) => [name]) }
      : { label: `Create for ${quoted(chosen)}`, keys: [chosen] };

  const doubtful = names.filter((name) => !meant.includes(name));
  if (doubtful.length) {
    const question = `There is no app named ${quoted(doubtful)} yet. Did you mean ${quoted(meant)}?`;
    return { question, choices: [choice(meant), choice(names)] };
  }
  const only = choice(names);
  return { question: only.keys.length > 1 ? "An ingest key sends for one app." : "", choices: [only] };
}
