// Forms, filters and clocks. Without scripts every page still works, but does not update itself.
import "./canvas.js";
import "./reorder.js";
import "./review.js";
import { forget } from "./drafts.js";
import { GUARD_MILLIS, guarding } from "./guard.js";
import { isEdited, isSelected, post, read, refresh, revise, show, tell, toast, unreachable, watch } from "./live.js";

const dialog = document.getElementById("dialog");
const serialise = (form) => String(new URLSearchParams(new FormData(form)));

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
}

// A form in the dialog is sent on behalf of the one that raised the question, which still holds the draft.
let asking;
async function send(form, submitter) {
  const origin = dialog.contains(form) ? asking : form;
  const sent = serialise(origin), body = new URLSearchParams(new FormData(form, submitter));
  const response = await post(submitter?.getAttribute("formaction") ?? form.getAttribute("action"), body);
  const { page, question, problem } = await read(response);
  toast(problem ?? "");
  guarding(() => {
    dialog.close();
    if (!question) return;
    asking = origin;
    dialog.replaceChildren(question);
    dialog.showModal();
  });
  if (!page) return;
  if (response.redirected) forget(origin);
  if (response.redirected && response.url !== location.href.split("#")[0]) {
    document.body.inert = true; // This page is out of date, and must take no second tap while the next one loads.
    return location.assign(response.url);
  }
  // Keep anything that was typed while the request was in flight.
  if (serialise(origin) === sent) {
    if ("keep" in origin.dataset) delete origin.dataset.dirty;
    else origin.reset();
  }
  show(page);
  tell(page);
  if ("keep" in origin.dataset) origin.querySelector(".buttons").scrollIntoView(); // The preview is below the form.
}

// Back may bring a page out of the browser's cache, as it was left.
addEventListener("pageshow", () => {
  if (document.body.inert) location.reload();
});

dialog.addEventListener("click", (event) => {
  if (event.target.id !== "cancel") return;
  event.preventDefault();
  dialog.close();
});

function noteEdit(form) {
  if ("filter" in form.dataset) return filter(form);
  const hadDraft = "dirty" in form.dataset;
  const hasDraft = form.toggleAttribute("data-dirty", "keep" in form.dataset || [...form.elements].some(isEdited));
  if (hadDraft && !hasDraft) refresh(); // It has missed the updates since its draft began.
}
document.addEventListener("input", ({ target: { form } }) => form && noteEdit(form));

// A large tree comes without its last branches, which are fetched when they are opened.
document.addEventListener("toggle", ({ target }) => {
  if (!target.open || !target.dataset.unfold) return;
  revise({ unfold: [new URLSearchParams(location.search).get("unfold"), target.dataset.unfold].filter(Boolean).join(",") });
}, true);

document.addEventListener("reset", ({ target }) => {
  delete target.dataset.dirty;
  refresh();
});

const sending = new WeakSet();
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if ("filter" in form.dataset) return event.preventDefault();
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (sending.has(form)) return;
  sending.add(form);
  await send(form, event.submitter).catch(() => {
    dialog.close();
    unreachable("What you typed is still here.");
  });
  sending.delete(form);
});

// Ctrl-Enter presses the highlighted button. In a decision that is Reject, as soon as there are comments.
function press(form) {
  const buttons = [...form.querySelectorAll("[data-enter], button.primary")];
  form.requestSubmit(buttons.find((button) => button.checkVisibility()) ?? form.querySelector("button"));
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.form && !event.repeat) press(event.target.form);
  if (event.key === "Escape") toast("");
});
document.getElementById("toast").addEventListener("click", () => toast(""));

// Ages and leases count on from what the server said, since this machine's clock may differ from the store's.
let shownAt = Date.now();
const two = (number) => String(number).padStart(2, "0");
function tick() {
  for (const age of document.querySelectorAll("[data-age]")) {
    const seconds = Math.max(Math.floor(Number(age.dataset.age) + (Date.now() - shownAt) / 1000), 0);
    if (seconds < 3600 && !isSelected(age)) age.textContent = seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m`;
  }
  for (const lease of document.querySelectorAll(".lease")) {
    const left = Math.max(Math.round(lease.dataset.left - (Date.now() - shownAt) / 1000), 0);
    const [hours, minutes, seconds] = [left / 3600, (left / 60) % 60, left % 60].map(Math.floor);
    lease.firstElementChild.value = left;
    lease.lastElementChild.textContent = hours ? `${hours}h${two(minutes)}m` : `${minutes}:${two(seconds)}`;
  }
}
document.addEventListener("shown", () => {
  shownAt = Date.now();
  tick();
});
setInterval(tick, 1000);
tick();

document.addEventListener("visibilitychange", () => {
  watch();
  if (!document.hidden) refresh();
});

// A page that chose its own subject keeps it, though it would choose another by the next refresh.
const { shown } = document.querySelector("main").dataset;
if (shown) history.replaceState(null, "", `?${new URLSearchParams([...new URLSearchParams(location.search), ["shown", shown]])}`);

// Catch up with what was typed or picked before this script had loaded.
for (const form of document.forms) {
  if ([...form.elements].some(isEdited)) noteEdit(form);
}
tell(document);
setTimeout(() => document.body.classList.remove("arrived"), GUARD_MILLIS);
watch();
