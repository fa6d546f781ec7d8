// The ways to send a trace, for a store that has some already.

import { firstTrace } from "../first-trace.js";

export const styles = ["pages/lists.css"];

/** @param {import("./overview.js").Page} page */
export default function connectPage({ root, setTitle, me }) {
  setTitle("Connect");
  root.append(firstTrace(me, "Connect an agent"));
}
