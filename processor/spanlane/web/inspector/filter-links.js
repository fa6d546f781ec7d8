// A link to the list of runs may name its conditions as parameters, as the API does. These become terms of the filter.

import { quoted, term } from "./filter-terms.js";

const FIELDS = {
  app: "app",
  environment: "environment",
  status: "status",
  agent: "agent",
  tool: "tool",
  model: "model",
  skill: "skill",
  finding: "finding",
  session_id: "session",
  user_id: "user",
  id_prefix: "id",
  since: "since",
  until: "until",
};

/** One score must meet all of these, which separate terms can't say, so they stay parameters. */
export const SCORE_PARAMETERS = ["score", "score_min", "score_max", "score_label"];

/** The changes to a query that move its parameters into `filter`. @param {URLSearchParams} query */
export function intoFilter(query) {
  const written = Object.entries(FIELDS).map(([name, field]) => {
    const value = (name === "since" && query.get("time")) || query.get(name);
    return value && term(field, value);
  });
  const phrase = query.get("q")?.trim();
  const filter = [query.get("filter"), ...written, phrase && quoted(phrase)].filter(Boolean).join(" ");
  return { ...Object.fromEntries([...Object.keys(FIELDS), "time", "q"].map((name) => [name, null])), filter };
}
