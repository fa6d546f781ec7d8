import { el } from "/static/dom.js";
import { messages as serverSent } from "/static/stream.js";

const $ = (selector) => document.querySelector(selector);
const get = async (path) => (await fetch(path)).json();
const sidebar = $("spanlane-sidebar");
let conversation;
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
  const opened = (conversation = location.hash.slice(1) || crypto.randomUUID());
  watched = null;
  sidebar.events = [];
  $("#messages").replaceChildren();
  const saved = location.hash ? await get(`/conversations/${opened}`) : [];
  if (opened === conversation) saved.forEach(addMessage);
  await listConversations();
}

async function ask(question) {
  history.replaceState(null, "", `#${conversation}`);
  addMessage({ role: "user", text: question });
  const message = (watched = addMessage({ role: "assistant" }));
  sidebar.events = [];
  $("fieldset").disabled = true;
  try {
    const reply = await fetch(`/conversations/${conversation}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ question }),
    });
    if (!reply.ok) throw new Error(`the server answered ${reply.status}`);
    listConversations();
    let answer = "";
    for await (const { data } of serverSent(reply.body)) {
      const event = JSON.parse(data.join("\n"));
      if (watched === message) sidebar.push(event);
      if (event.type === "thinking") message.firstChild.textContent = event.text;
      if (event.type === "content") message.firstChild.textContent = answer += event.text;
      if (event.type === "done") addDebugButton(message, event.metadata.debug_events);
    }
  } catch (error) {
    message.firstChild.textContent = `The reply failed: ${error.message}`;
  } finally {
    $("fieldset").disabled = false;
    message.scrollIntoView();
    if (document.activeElement === document.body) $("input").focus();
  }
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  ask($("input").value);
  $("form").reset();
};
for (const button of $("#suggestions").children) button.onclick = () => ask(button.textContent);
addEventListener("hashchange", openConversation);
openConversation();
