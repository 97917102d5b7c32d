// Live updates: refetches the page when the store changes, and patches only the nodes that differ.

// Attributes that are set in the browser, which an update must preserve.
const CLIENT_ATTRIBUTES = new Set(["open", "style", "data-dirty", "data-lit", "data-drop"]);
const MIN_PAUSE = 150;

let fetching = false, wanted = false, complained = false, version = 0, holds = 0, timer, source;

export function toast(message) {
  const box = document.getElementById("toast");
  box.textContent = message;
  box.hidden = !message;
}

export async function read(response) {
  if (response.status === 401) return { problem: "You are signed out. Load the page again to sign in." };
  if (response.headers.get("content-type")?.includes("json")) return { problem: (await response.json()).error.message };
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.getElementById("main")) return { page };
  return { problem: page.getElementById("problem")?.textContent ?? `The server answered ${response.status}.` };
}

export function show(page) {
  version++; // Invalidates any fetch in flight, whose page would be older than this one.
  const focused = document.activeElement;
  document.title = page.title;
  morph(document.getElementById("page"), page.getElementById("page"));
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.dispatchEvent(new Event("shown"));
}

export async function refresh() {
  const seconds = document.querySelector("main").dataset.refresh;
  wanted = true;
  if (fetching || holds || !seconds) return;
  clearTimeout(timer);
  wanted = false;
  fetching = true;
  const started = performance.now(), before = version, address = location.href;
  try {
    const { page, problem } = await read(await fetch(address));
    if (before !== version || address !== location.href || holds) wanted = true;
    else {
      if (page) show(page);
      if (problem || complained) toast(problem ?? "");
      complained = Boolean(problem);
    }
  } catch {
    // The server is unreachable. `watch` shows that, and refreshes when it is back.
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
  return () => --holds || (wanted && refresh());
}

// Also refresh on a timer, since ages and logs change without an event.
function wait() {
  const seconds = document.querySelector("main").dataset.refresh;
  clearTimeout(timer);
  if (seconds && !document.hidden) timer = setTimeout(refresh, seconds * 1000);
}

// Listens for changes. A hidden tab closes its stream, since browsers allow few connections per host.
export function watch() {
  const { refresh: live, after } = document.querySelector("main").dataset;
  source?.close();
  if (!live || document.hidden) return;
  const own = (source = new EventSource(`/board/changes?after=${after}`));
  own.onmessage = refresh;
  own.onopen = () => {
    document.body.dataset.link = "online";
    wait();
  };
  own.onerror = () => {
    document.body.dataset.link = "offline";
    if (own.readyState !== EventSource.CLOSED) return;
    refresh();
    setTimeout(() => source === own && watch(), 5000);
  };
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-dirty") || old.isEqualNode(fresh)) return;
  for (const { name } of [...old.attributes]) {
    if (!CLIENT_ATTRIBUTES.has(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (!CLIENT_ATTRIBUTES.has(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
const hasDraft = (node) => node.matches?.("[data-dirty], :has([data-dirty])");

function morphChildren(old, fresh) {
  const unmatched = Map.groupBy(old.childNodes, key);
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(key(node))?.shift(), node]);
  const kept = new Set();
  for (const node of [...unmatched.values()].flat()) {
    if (!hasDraft(node)) node.remove();
    else kept.add(node), node.setAttribute("data-gone", "");
  }
  let next = old.firstChild;
  for (const [match, node] of pairs) {
    while (kept.has(next)) next = next.nextSibling;
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? node, next);
    if (match) morph(match, node);
  }
}
