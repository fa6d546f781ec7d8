// The client of the server's streams. It uses fetch, because EventSource can't send a key.

import { parseReply } from "./recorded-json.js";

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 10_000;
// Three of the server's heartbeats.
const SILENCE_MS = 45_000;

/** The value of some JSON, or undefined. */
export function parse(json) {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** The server-sent events in a reply's body: each has `data`, its lines, and may have an `id` and an `event`. */
export async function* messages(body, onBytes = () => {}) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let message = { data: [] };
  for (let chunk; !(chunk = await reader.read()).done; ) {
    onBytes();
    const lines = (rest + chunk.value).split(/\r?\n/);
    rest = lines.pop();
    for (const line of lines) {
      const [, field, value] = /^([^:]*):? ?(.*)$/s.exec(line);
      if (field === "data") message.data.push(value);
      else if (field === "id" || field === "event") message[field] = value;
      else if (!line) {
        yield message;
        message = { data: [] };
      }
    }
  }
}

/**
 * Read a stream until `signal` aborts or the server refuses, resuming after each break.
 * Calls `onMessage(name, data)`, and `onState(state, cause)` with "connected", "reconnecting" or "refused".
 * When a request gets no reply at all, `explain()` may find the cause.
 */
export async function subscribe(url, { apiKey, signal, onMessage, onState = () => {}, explain = () => {} }) {
  let lastId;
  let wait = FIRST_RETRY_MS;
  while (!signal.aborted) {
    const silent = new AbortController();
    let timer, reply;
    const heard = () => {
      clearTimeout(timer);
      timer = setTimeout(() => silent.abort(), SILENCE_MS);
    };
    try {
      heard();
      reply = await fetch(url, {
        headers: { ...(apiKey && { Authorization: `Bearer ${apiKey}` }), ...(lastId && { "Last-Event-ID": lastId }) },
        signal: AbortSignal.any([signal, silent.signal]),
      });
      if (reply.ok) {
        onState("connected");
        for await (const { id, event = "message", data } of messages(reply.body, heard)) {
          if (signal.aborted) return;
          if (data.length) onMessage(event, parseReply(data.join("\n")));
          lastId = id ?? lastId;
          wait = FIRST_RETRY_MS;
        }
      } else if (reply.status < 500 && reply.status !== 429) {
        return onState("refused", parse(await reply.text())?.detail ?? `The server answered ${reply.status}.`);
      }
    } catch {
      // A broken connection is tried again, like one that ended.
    } finally {
      clearTimeout(timer);
      silent.abort();
    }
    const cause = reply || signal.aborted ? undefined : await explain();
    if (signal.aborted) return;
    onState("reconnecting", cause);
    await new Promise((resolve) => setTimeout(resolve, wait));
    wait = Math.min(wait * 2, LAST_RETRY_MS);
  }
}

/** A browser hides a refusal from another origin. But any origin may read a static file, if the server is up. */
async function originHint(base) {
  const file = new URL(`${base}static/theme.css`, location.href);
  if (file.origin === location.origin) return undefined;
  const options = { method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(LAST_RETRY_MS) };
  const reply = await fetch(file, options).catch(() => null);
  if (!reply?.ok) return undefined;
  return `The server is up, but this page can't read from it. Start it with --allow-origin ${location.origin}`;
}

/** The server's address with a closing slash. By default it is where this script came from. */
export const baseOf = (server) => (server ? server.replace(/\/*$/, "/") : new URL("..", import.meta.url));

/** Keep an EventLog equal to a run's events, waiting for the run if it has not arrived. `onRun` gets its summary. */
export function followRun(log, runId, { server, onRun = () => {}, ...options }) {
  const base = baseOf(server);
  const onMessage = (name, data) => {
    if (name === "message") log.push(data);
    else if (name === "retract") log.retract(data.id);
    else if (name === "order") log.order(data.ids);
    else if (name === "reset") log.reset();
    else if (name === "run") onRun(data);
  };
  const url = `${base}api/runs/${encodeURIComponent(runId)}/stream?wait=true`;
  return subscribe(url, { ...options, onMessage, explain: () => originHint(base) });
}
