// When each release began, for the marks on a chart.

import { get } from "../api.js";
import { terms } from "../filter-terms.js";

/** @typedef {import("./figures.js").Stats} Stats */

/**
 * A release began with its first run, even if that run doesn't pass the rest of the filter.
 * @param {string} filter
 * @param {AbortSignal} signal
 * @returns {Promise<Stats["groups"]>} Newest first.
 */
export async function releaseStarts(filter, signal) {
  const deployment = terms(filter).filter((term) => /^-?(app|environment):/.test(term));
  const { groups } = await get("stats", { filter: deployment.join(" "), by: "release", sort: "-first_seen" }, signal);
  return groups.map((/** @type {Stats["groups"][0]} */ { key, first_seen }) => ({ key, first_seen }));
}
