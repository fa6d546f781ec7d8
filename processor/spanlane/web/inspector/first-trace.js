// What an empty store shows: the ways to send a first trace.

import { el } from "../dom.js";
import { SERVER } from "./api.js";
import { senderPicker } from "./connect/picker.js";
import { copyButton } from "./ui.js";

const way = (title, lines) => {
  const script = lines.filter(Boolean).join("\n");
  const head = el("div", "toolbar", el("h2", "spacer", title), copyButton(script));
  return el("section", "card way", head, el("pre", {}, script));
};

export function firstTrace({ keys_on: keysOn, role }, title = "Send your first trace") {
  const server = SERVER.href.slice(0, -1);
  const hex = (bytes) => Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (n) => n.toString(16).padStart(2, 0));
  const span = {
    traceId: hex(16).join(""),
    spanId: hex(8).join(""),
    name: "invoke_agent greeter",
    startTimeUnixNano: `${Date.now() - 250}000000`,
    endTimeUnixNano: `${Date.now()}000000`,
    attributes: [{ key: "gen_ai.agent.name", value: { stringValue: "greeter" } }],
  };
  const keys = role === "admin" ? el("a", { href: "#/keys" }, "Make one.") : "An admin can make one.";
  return el(
    "div",
    "content",
    el("h1", {}, title),
    el("div", "muted", "A trace appears in the inspector as it arrives. ", keysOn && "KEY stands for an ingest key. ", keysOn && keys),
    senderPicker(keysOn),
    way("From an app that exports OpenTelemetry already", [
      `export OTEL_EXPORTER_OTLP_ENDPOINT=${server}`,
      "export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
      keysOn && "export OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20KEY",
    ]),
    way("Made-up runs to look around in", [`SPANLANE_URL=${server} ${keysOn ? "SPANLANE_API_KEY=KEY " : ""}spanlane demo`]),
    way("One span, by hand", [
      `curl ${server}/v1/traces -H 'Content-Type: application/json' \\`,
      keysOn && "  -H 'Authorization: Bearer KEY' \\",
      `  -d '${JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] })}'`,
    ]),
  );
}
