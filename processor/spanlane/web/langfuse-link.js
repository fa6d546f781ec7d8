// The sidebar's link to a run in Langfuse.

/**
 * The address of the run's link, or null if this key may not follow it. Langfuse is asked only when it is followed.
 * @param {string | URL} base The server's address, ending in a slash.
 * @param {string} runId
 * @param {string | null} apiKey
 * @param {AbortSignal} signal
 * @returns {Promise<string | null>}
 */
export async function langfuseAddress(base, runId, apiKey, signal) {
  try {
    const reply = await fetch(`${base}api/me`, { headers: apiKey ? { Authorization: `Bearer ${apiKey}` } : {}, signal });
    const { role } = await reply.json();
    const address = new URL(`${base}go/${encodeURIComponent(runId)}/langfuse`, location.href);
    return role === "admin" && ["http:", "https:"].includes(address.protocol) ? address.href : null;
  } catch {
    // A server that this page can't read has no link to offer.
    return null;
  }
}
