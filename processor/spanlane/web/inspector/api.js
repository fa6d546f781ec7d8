// Requests to the server. A path is what follows "api/", and a failure throws an Error with the reply's `status`
// and any `field` that it blames.

import { parseReply } from "../recorded-json.js";

/** The server's address, with a proxy's sub-path and a final slash. */
export const SERVER = new URL("../..", import.meta.url);

/** Parameters that are null or empty are left out. */
export function queryString(params) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== ""));
  return query.size ? `?${query}` : "";
}

export const url = (path, params = {}) => `${SERVER}api/${path}${queryString(params)}`;

async function request(address, options) {
  const reply = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server can't be reached.");
  });
  // The sign-in has lapsed. The server answers a page with its form, and comes back here.
  if (reply.status === 401) location.reload();
  const body = parseReply(await reply.text());
  if (reply.ok) return body;
  const failure = new Error(body?.detail ?? `The server answered ${reply.status}.`);
  throw Object.assign(failure, { status: reply.status, field: body?.field });
}

export const get = (path, params, signal) => request(url(path, params), { signal });

export const send = (method, path, body, signal) =>
  request(url(path), { method, signal, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/** Posts a text or a file as it is. */
export const upload = (path, body, signal) => request(url(path), { method: "POST", body, signal });
