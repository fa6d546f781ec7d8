import { el } from "/static/dom.js";
import { messages as serverSent } from "/static/stream.js";

const $ = (selector) => document.querySelector(selector);
const get = async (path, options) => (await fetch(path, options)).json();
const sidebar = $("spanlane-sidebar");
let conversation;
// Aborted on leaving the conversation. Its reply goes on in the app.
let visit = new AbortController();
// The reply whose events the sidebar shows.
let watched;

function addMessage({ role, text, metadata }) {
  const message = el("article", role, el("p", {}, text));
  if (metadata?.debug_events) addDebugButton(message, metadata.debug_events);
  $("#messages").append(message);
  message.scrollIntoView();
  return message;
}

function addDebugButton(message, events) {
  const button = el("button", {}, "View debug");
  button.onclick = () => {
    watched = message;
    sidebar.events = events;
    sidebar.open = true;
  };
  message.append(button);
}

async function listConversations() {
  const link = ({ id, title }) => el("a", { href: `#${id}`, "aria-current": id === conversation && "page" }, title);
  $("#conversations").replaceChildren(...(await get("/conversations")).map(link));
}

async function openConversation() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  conversation = location.hash.slice(1) || crypto.randomUUID();
  watched = null;
  sidebar.events = [];
  $("#messages").replaceChildren();
  $("fieldset").disabled = false;
  try {
    if (location.hash) await restore(signal);
    await listConversations();
  } catch (error) {
    if (!signal.aborted) addMessage({ role: "assistant", text: `The chat could not be loaded: ${error.message}` });
  }
}

async function restore(signal) {
  // The reply is asked for first, so that one which ends meanwhile is among the saved messages.
  const reply = await fetch(`/conversations/${conversation}/reply`, { signal });
  const saved = await get(`/conversations/${conversation}`, { signal });
  const inProgress = reply.status === 200;
  if (inProgress && saved.at(-1).role === "assistant") saved.pop();
  saved.forEach(addMessage);
  if (inProgress) showReply(reply, signal);
  else if (saved.at(-1)?.role === "user") addMessage({ role: "assistant", text: "The app stopped before it replied." });
}

function ask(question) {
  history.replaceState(null, "", `#${conversation}`);
  addMessage({ role: "user", text: question });
  const request = fetch(`/conversations/${conversation}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ question }),
  });
  showReply(request, visit.signal);
}

async function showReply(request, signal) {
  const message = (watched = addMessage({ role: "assistant" }));
  sidebar.events = [];
  $("fieldset").disabled = true;
  try {
    const reply = await request;
    if (!reply.ok) throw new Error(`the server answered ${reply.status}`);
    listConversations();
    let answer = "";
    let done = false;
    for await (const { data } of serverSent(reply.body)) {
      const event = JSON.parse(data.join("\n"));
      if (watched === message) sidebar.push(event);
      if (event.type === "thinking") message.firstChild.textContent = event.text;
      if (event.type === "content") message.firstChild.textContent = answer += event.text;
      if (event.type === "done") addDebugButton(message, event.metadata.debug_events);
      done ||= event.type === "done";
    }
    if (!done) throw new Error("it broke off");
  } catch (error) {
    message.firstChild.textContent = `The reply failed: ${error.message}`;
    if (watched === message) sidebar.interrupt(message.firstChild.textContent);
  }
  if (signal.aborted) return;
  $("fieldset").disabled = false;
  message.scrollIntoView();
  if (document.activeElement === document.body) $("input").focus();
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  ask($("input").value);
  $("form").reset();
};
for (const button of $("#suggestions").children) button.onclick = () => ask(button.textContent);
addEventListener("hashchange", openConversation);
openConversation();
