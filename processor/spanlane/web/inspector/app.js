// The inspector's shell: navigation, theme and a hash router.
//
// A page is a module in pages/ with a line in ROUTES. Its default export, which may be async, is called with:
//   root              an empty element to fill. It is as high as the window allows, and scrolls
//   params            the route's `:name` parts, decoded
//   query             the URLSearchParams after the hash's "?", always current
//   setQuery(changes, {push})  writes {name: value} to the URL without drawing again. Null or "" removes a name
//   onQuery(listener) hears of a query changed by a link, Back or Forward. With no listener the page is drawn anew
//   setTitle(text)    names the browser's tab
//   signal            aborts on leaving: give it to requests, streams and listeners
//   me                the answer of GET /api/me
// The shell shows a loading state while `root` is empty, and an error state if the function throws. If the module
// exports `styles`, stylesheets' paths from this folder, they load first and apply only while the page is shown.
// api.js talks to the server, ui.js has the shared elements, and app.css their classes.

import { el } from "../dom.js";
import { get, send } from "./api.js";
import { failure } from "./ui.js";
import { markUnusedSections } from "./unused-sections.js";

// Path, module, and the section of the navigation that it belongs to.
const ROUTES = [
  ["/overview", "overview", "overview"],
  ["/problems", "problems", "problems"],
  ["/problems/:id", "problem", "problems"],
  ["/changes", "changes", "changes"],
  ["/runs", "runs", "runs"],
  ["/runs/:id", "run", "runs"],
  ["/compare/:a/:b", "compare", "runs"],
  ["/sessions", "sessions", "sessions"],
  ["/sessions/:id", "session", "sessions"],
  ["/prompts", "prompts", "prompts"],
  ["/skills", "skills", "skills"],
  ["/skills/new", "skill-new", "skills"],
  ["/skills/:ref", "skill", "skills"],
  ["/capture", "capture", "capture"],
  ["/keys", "keys", "keys"],
  ["/connect", "connect", "connect"],
];
const THEMES = ["system", "light", "dark"];

const main = document.querySelector("main");
const whoAmI = get("me");
let shown;

function match(path) {
  for (const [pattern, module, section] of ROUTES) {
    const found = new RegExp(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}/?$`).exec(path);
    if (!found) continue;
    const parts = Object.entries(found.groups ?? {}).map(([name, part]) => [name, decodeURIComponent(part)]);
    return { module, section, params: Object.fromEntries(parts) };
  }
  throw new Error("There is no page at this address.");
}

function stylesheet(path, signal) {
  signal.throwIfAborted();
  const link = el("link", { rel: "stylesheet", href: new URL(path, import.meta.url) });
  document.head.append(link);
  signal.addEventListener("abort", () => link.remove());
  return new Promise((resolve) => (link.onload = link.onerror = resolve));
}

function setQuery(changes, { push = false } = {}) {
  const { path, query } = shown;
  for (const [name, value] of Object.entries(changes)) {
    if (value == null || value === "") query.delete(name);
    else query.set(name, value);
  }
  const hash = `#${path}${query.size ? "?" : ""}${query}`;
  if (hash !== location.hash) history[push ? "pushState" : "replaceState"](null, "", hash);
}

async function route() {
  const [, path, search] = /^#?([^?]*)\??(.*)$/s.exec(location.hash);
  if (path === "" || path === "/") return location.replace("#/overview");
  if (shown?.path === path && shown.listeners.length) {
    for (const name of [...shown.query.keys()]) shown.query.delete(name);
    for (const [name, value] of new URLSearchParams(search)) shown.query.append(name, value);
    return shown.listeners.forEach((listener) => listener(shown.query));
  }
  shown?.leaving.abort();
  shown = { path, query: new URLSearchParams(search), listeners: [], leaving: new AbortController() };
  const { query, listeners } = shown;
  const { signal } = shown.leaving;
  const root = el("div", "page");
  main.replaceChildren(root);
  document.title = "spanlane";
  try {
    const { module, section, params } = match(path);
    for (const link of document.querySelectorAll(".top nav a")) {
      link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
    }
    const [page, me] = await Promise.all([import(`./pages/${module}.js`), whoAmI]);
    await Promise.all((page.styles ?? []).map((sheet) => stylesheet(sheet, signal)));
    signal.throwIfAborted();
    await page.default({
      root,
      params,
      query,
      signal,
      me,
      setQuery: (...given) => signal.aborted || setQuery(...given),
      onQuery: (listener) => listeners.push(listener),
      setTitle: (title) => signal.aborted || (document.title = `${title} · spanlane`),
    });
  } catch (error) {
    if (signal.aborted) return;
    listeners.length = 0;
    root.replaceChildren(failure(error, route));
  }
}

function setUpTheme() {
  const button = document.getElementById("theme");
  let theme = localStorage.getItem("spanlane.theme") ?? THEMES[0];
  const apply = () => {
    document.documentElement.dataset.theme = theme;
    button.textContent = `Theme: ${theme}`;
  };
  button.onclick = () => {
    theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
    localStorage.setItem("spanlane.theme", theme);
    apply();
  };
  apply();
}

function setUpAccount(me) {
  for (const id of ["capture", "keys"]) document.getElementById(id).hidden = me.role !== "admin";
  markUnusedSections();
  const signOut = document.getElementById("sign-out");
  signOut.hidden = !me.keys_on;
  signOut.onclick = () => send("DELETE", "me").then(() => location.reload(), (error) => alert(`You are still signed in. ${error.message}`));
}

setUpTheme();
whoAmI.then(setUpAccount, () => {}); // The router reports the failure.
addEventListener("hashchange", route);
route();
