// Live updates: refetches the page when the store changes, and patches only the nodes that differ.

import { guarding } from "./guard.js";

// Attributes that are set in the browser, which an update must preserve.
const CLIENT_ATTRIBUTES = new Set(["open", "style", "data-dirty", "data-lit", "data-drop"]);
const MIN_PAUSE = 150, CALM_MILLIS = 8000, SCROLLED_FROM = 4;

let fetching = false, wanted = false, timer; // The refresh in flight, whether another is due, and the next timed one.
let complained = false, fading; // Whether the toast is about the connection, and the timer that hides it.
let version = 0, shownAddress = location.href; // Which page is shown.
let holds = 0; // How many callers have suspended updates.
let source; // The stream of changes.

// Shows a message. A `passing` one is removed by the next successful update, and a `calm` one after a few seconds.
export function toast(message, { passing = false, calm = false } = {}) {
  const box = document.getElementById("toast");
  box.replaceChildren(...[message].flat());
  box.hidden = !message;
  box.classList.toggle("calm", calm);
  complained = passing;
  clearTimeout(fading);
  if (calm) fading = setTimeout(toast, CALM_MILLIS, "");
}

// Shows what the action that led to this page has done.
export function tell(page) {
  const told = page.getElementById("toast").textContent;
  if (told) toast(told, { calm: true });
}

// Sends an action. The header tells the server that a script will show the page that it leads to.
export const post = (address, body) => fetch(address, { method: "POST", body, headers: { "X-Board": "action" } });

export const unreachable = (then) => toast(`The server cannot be reached. ${then}`, { passing: true });

// An answer is a page, a question to confirm, or a problem.
export async function read(response) {
  if (response.status === 401) return { problem: "You are signed out. Open the board’s link again, or reload to give a token." };
  if (response.headers.get("content-type")?.includes("json")) return { problem: (await response.json()).error.message };
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.getElementById("main")) return { page };
  const question = page.getElementById("question"), problem = page.getElementById("problem");
  if (question) return { question };
  return { problem: problem ? [...problem.childNodes] : `The server answered ${response.status}.` };
}

const defaultIndex = (select) => Math.max([...select.options].findIndex((option) => option.defaultSelected), 0);

export function isEdited(field) {
  if (field.options) return field.selectedIndex !== defaultIndex(field);
  if (["checkbox", "radio"].includes(field.type)) return field.checked !== field.defaultChecked;
  return "defaultValue" in field && field.value !== field.defaultValue;
}

export function show(page) {
  version++; // Invalidates any fetch in flight, whose page would be older than this one.
  const focused = document.activeElement;
  document.title = page.title;
  guarding(() => morph(document.getElementById("page"), page.getElementById("page")));
  // Once a field has been touched, it no longer follows its markup by itself.
  for (const field of document.querySelectorAll("#page form:not([data-dirty]) :is(input, select, textarea)")) {
    if (!isEdited(field)) continue;
    if (field.options) field.selectedIndex = defaultIndex(field);
    else Object.assign(field, { value: field.defaultValue, checked: field.defaultChecked });
  }
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.dispatchEvent(new Event("shown"));
}

// Changes the address's query, and shows that page in place.
export function revise(changes) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
  refresh();
}

export async function refresh() {
  const seconds = document.querySelector("main").dataset.refresh;
  wanted = true;
  if (fetching || holds || !seconds) return;
  clearTimeout(timer);
  wanted = false;
  fetching = true;
  const started = performance.now();
  const before = version, address = location.href;
  try {
    const { page, problem } = await read(await fetch(address, { headers: { "X-Board": "refresh" } }));
    if (before !== version || address !== location.href || holds) wanted = true;
    else {
      if (page) {
        show(page);
        shownAddress = address;
      }
      if (problem || complained) toast(problem ?? "", { passing: Boolean(problem) });
    }
  } catch {
    // `watch` shows that the server is away, and refreshes when it is back.
    if (address !== shownAddress) unreachable("The page will catch up when it is back.");
  }
  // Back off when the page is slow to render, to leave the server time for the agents.
  const took = performance.now() - started;
  await new Promise((resolve) => setTimeout(resolve, took > 500 ? 2 * took : MIN_PAUSE));
  fetching = false;
  if (wanted) refresh();
  else wait();
}

// Suspends updates, as during a drag. Returns the function that resumes them.
export function hold() {
  holds++;
  return () => {
    holds--;
    if (!holds && wanted) refresh();
  };
}

// Also refresh on a timer, since ages and logs change without an event.
function wait() {
  const seconds = document.querySelector("main").dataset.refresh;
  clearTimeout(timer);
  if (seconds && !document.hidden) timer = setTimeout(refresh, seconds * 1000);
}

// Listens for changes. A hidden tab closes its stream, since browsers allow few connections per host.
export function watch() {
  const { refresh: live, after, pulse } = document.querySelector("main").dataset;
  source?.close();
  if (!live || document.hidden) return;
  const own = new EventSource(`/board/changes?after=${after}&pulse=${pulse}`);
  source = own;
  own.onmessage = refresh;
  own.onopen = () => {
    const wasAway = document.body.dataset.link === "offline";
    document.body.dataset.link = "online";
    if (wasAway) refresh();
    else wait();
  };
  own.onerror = () => {
    document.body.dataset.link = "offline";
    if (own.readyState !== EventSource.CLOSED) return;
    refresh();
    setTimeout(() => {
      if (source === own) watch();
    }, 2000);
  };
}

export function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

// A log that is scrolled up, and text that is selected, stay as they are until the reader lets go of them.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue && !isSelected(old)) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches(".tail") && old.scrollTop < -SCROLLED_FROM) return;
  if (old.hasAttribute("data-dirty")) {
    // A form with a draft stays as it was shown, with the version of its item.
    old.toggleAttribute("data-gone", old.elements.seen?.value !== fresh.elements.seen?.value && !("keep" in old.dataset));
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const { name } of [...old.attributes]) {
    if (!CLIENT_ATTRIBUTES.has(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (!CLIENT_ATTRIBUTES.has(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

// A node is reused only for the same thing, so that no control turns into another under the user's hand.
const IDENTITY = { FORM: ["action"], INPUT: ["name"], TEXTAREA: ["name"], SELECT: ["name"], OPTION: ["value"], BUTTON: ["name", "value"] };
const key = (node) => [node.nodeName, ...["id", ...(IDENTITY[node.nodeName] ?? [])].map((name) => node.getAttribute?.(name))].join(" ");
const hasDraft = (node) => node.matches?.("[data-dirty], :has([data-dirty])");

function morphChildren(old, fresh) {
  const unmatched = Map.groupBy(old.childNodes, key);
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(key(node))?.shift(), node]);
  const kept = new Set();
  for (const node of [...unmatched.values()].flat()) {
    if (hasDraft(node)) {
      kept.add(node);
      node.setAttribute("data-gone", "");
    } else {
      node.remove();
    }
  }
  let next = old.firstChild;
  for (const [match, node] of pairs) {
    // Moving an element would lose its selection and its scroll position, so the text before it is moved instead.
    const isElement = match?.nodeType === Node.ELEMENT_NODE;
    while (kept.has(next) || (isElement && next?.nodeType === Node.TEXT_NODE)) next = next.nextSibling;
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? node, next);
    if (match) morph(match, node);
  }
}
