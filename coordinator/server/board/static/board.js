// Forms, filters and lease countdowns. Without scripts every page still works, but does not update itself.
import "./canvas.js";
import "./reorder.js";
import "./review.js";
import { read, refresh, show, toast, watch } from "./live.js";

const isEdited = (field) =>
  field.options
    ? field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0)
    : "defaultValue" in field && field.value !== field.defaultValue;

const serialise = (form) => String(new URLSearchParams(new FormData(form)));

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
}

async function send(form, submitter) {
  const sent = serialise(form), body = new URLSearchParams(new FormData(form, submitter));
  const response = await fetch(form.action, { method: "POST", body });
  const { page, problem } = await read(response);
  toast(problem ?? "");
  if (!page) return;
  // Keep anything that was typed while the request was in flight.
  if (serialise(form) === sent) "keep" in form.dataset ? delete form.dataset.dirty : form.reset();
  if (response.redirected && response.url !== location.href.split("#")[0]) location.assign(response.url);
  else show(page);
}

document.addEventListener("input", ({ target: { form } }) => {
  if (form?.method === "post") form.toggleAttribute("data-dirty", "keep" in form.dataset || [...form.elements].some(isEdited));
  else if (form && "filter" in form.dataset) filter(form);
});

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
  await send(form, event.submitter).catch(() => toast("The server cannot be reached. What you typed is still here."));
  sending.delete(form);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  if (event.key === "Escape") toast("");
});
document.getElementById("toast").addEventListener("click", () => toast(""));

// Leases count down from what the server said, since this machine's clock may differ from the store's.
let shownAt = Date.now();
function tick() {
  for (const lease of document.querySelectorAll(".lease")) {
    const left = Math.max(Math.round(lease.dataset.left - (Date.now() - shownAt) / 1000), 0);
    const [hours, minutes, seconds] = [left / 3600, (left / 60) % 60, left % 60].map(Math.floor);
    const two = (number) => String(number).padStart(2, "0");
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
watch();
