// The command line prints only the start of a run's id, so the pages take that too.

import { get } from "./api.js";

/**
 * The id of the one run that starts so. Anything but the start of an id is left for the server to judge.
 * @param {string} given @param {AbortSignal} [signal]
 * @returns {Promise<string>}
 */
export async function wholeId(given, signal) {
  if (!/^[0-9a-f]{1,31}$/i.test(given)) return given;
  /** @type {import("spanlane-api").RunPage} */
  const { runs } = await get("runs", { id_prefix: given, limit: 2 }, signal);
  if (runs.length === 1) return runs[0].id;
  const message = runs.length ? "Several runs' ids start so. Give more of it." : "No run's id starts so.";
  throw Object.assign(new Error(message), { status: 404 });
}
