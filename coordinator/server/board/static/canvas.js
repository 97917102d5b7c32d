// Pan, zoom and folding. A canvas is an ordinary scrolling box, so touch, wheel and arrow keys pan it already.
import { refresh, revise } from "./live.js";

const MIN_ZOOM = 0.05, MAX_ZOOM = 2.5, READABLE = 0.64, STEP = 1.25, DRAG_FROM = 4;
const LARGEST_FIT = 1.1, MAX_STRETCH = 32;
const zooms = new WeakMap();
let followed, stretching;

const picture = (canvas) => canvas.firstElementChild;
const size = (canvas) => picture(canvas).viewBox.baseVal;
const canvasOf = (event) => event.target.closest?.(".canvas");

function fitting(canvas) {
  const { width, height } = size(canvas);
  const tallest = parseFloat(getComputedStyle(canvas).maxHeight);
  return Math.min((canvas.offsetWidth - 2) / width, (tallest - 2) / height, LARGEST_FIT);
}

function zoom(canvas, wanted, x, y) {
  const frame = canvas.getBoundingClientRect(), before = picture(canvas).getBoundingClientRect();
  x ??= frame.x + frame.width / 2;
  y ??= frame.y + frame.height / 2;
  zooms.set(canvas, Math.min(Math.max(wanted, MIN_ZOOM), MAX_ZOOM));
  picture(canvas).style.width = `${size(canvas).width * zooms.get(canvas)}px`;
  const after = picture(canvas).getBoundingClientRect(), growth = after.width / before.width;
  canvas.scrollBy(after.x + (x - before.x) * growth - x, after.y + (y - before.y) * growth - y);
}

// Enlarging the timeline would only enlarge bars that are drawn as one, or with no name. So it is drawn again, with a longer axis.
function zoomBy(canvas, factor, x, y) {
  const stretch = Number(new URLSearchParams(location.search).get("stretch") ?? 1);
  const wanted = zooms.get(canvas) * factor;
  const longer = factor > 1 && stretch < MAX_STRETCH && canvas.querySelector(".clump, .cramped");
  const shorter = factor < 1 && stretch > 1 && zooms.get(canvas) <= LARGEST_FIT;
  if (!longer && !shorter) return zoom(canvas, wanted, x, y);
  if (stretching) return;
  const at = x === undefined ? canvas.clientWidth / 2 : x - canvas.getBoundingClientRect().x;
  stretching = { at, share: (canvas.scrollLeft + at) / canvas.scrollWidth };
  if (longer) revise({ stretch: stretch * 2 });
  else revise({ stretch: stretch > 2 ? Math.floor(stretch / 2) : "" });
}

// Back and reload return to the same zoom and pan.
const viewKey = (canvas) => `${canvas.id} ${location.pathname}${location.search}`;
let returning = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
addEventListener("pagehide", () => {
  for (const canvas of document.querySelectorAll(".canvas")) {
    sessionStorage.setItem(viewKey(canvas), JSON.stringify([zooms.get(canvas), canvas.scrollLeft, canvas.scrollTop]));
  }
});

function centre(canvas, element) {
  if (!element) return;
  const frame = canvas.getBoundingClientRect(), box = element.getBoundingClientRect();
  const along = (start, length, at, room) => start + Math.min(length, room - 40) / 2 - at - room / 2;
  canvas.scrollBy(along(box.x, box.width, frame.x, frame.width), along(box.y, box.height, frame.y, frame.height));
}

// Fit a new picture to the canvas if it stays readable. Otherwise scroll to the work in progress.
function settle() {
  for (const canvas of document.querySelectorAll(".canvas")) {
    const subject = new URLSearchParams(location.search).get("plan") + (document.querySelector("[data-keep]") && size(canvas).width);
    if (zooms.has(canvas) && canvas.subject === subject) {
      picture(canvas).style.width = `${size(canvas).width * zooms.get(canvas)}px`;
      if (stretching) canvas.scrollLeft = stretching.share * canvas.scrollWidth - stretching.at;
    } else if (returning && sessionStorage.getItem(viewKey(canvas))) {
      const [scale, left, top] = JSON.parse(sessionStorage.getItem(viewKey(canvas)));
      canvas.subject = subject;
      zoom(canvas, scale);
      canvas.scrollTo(left, top);
    } else {
      canvas.subject = subject;
      const byWidth = Math.min((canvas.offsetWidth - 18) / size(canvas).width, 1);
      zoom(canvas, [fitting(canvas), byWidth].find((scale) => scale >= READABLE) ?? 0.85);
      canvas.scrollTo(0, 0);
      centre(canvas, canvas.querySelector(".card.working, .present") ?? canvas.querySelector(".card.critical"));
    }
    const clicked = followed && document.getElementById(followed.id);
    if (clicked && clicked.matches(".label") !== followed.wasOpen) {
      centre(canvas, clicked);
      followed = null;
    }
  }
  returning = stretching = false;
}

function press(canvas, sign) {
  if (sign !== "0") return zoomBy(canvas, sign === "-" ? 1 / STEP : STEP);
  if (!new URLSearchParams(location.search).has("stretch")) return zoom(canvas, fitting(canvas));
  zooms.delete(canvas);
  revise({ stretch: "" });
}

document.addEventListener("click", (event) => {
  const sign = event.target.dataset?.zoom;
  if (sign) press(event.target.closest(".figure-panel").querySelector(".canvas"), sign);
  const link = event.target.closest(".canvas a");
  if (!link || event.ctrlKey || event.metaKey || !link.getAttribute("href").startsWith(`${location.pathname}?`)) return;
  event.preventDefault();
  followed = { id: link.id, wasOpen: link.matches(".label") };
  history.replaceState(null, "", link.getAttribute("href"));
  refresh();
});

document.addEventListener("keydown", (event) => {
  if (canvasOf(event) && !event.ctrlKey && !event.metaKey && ["+", "=", "-", "0"].includes(event.key)) {
    press(canvasOf(event), event.key);
  }
});

// A pinch on a touchpad arrives as the wheel with Ctrl.
document.addEventListener("wheel", (event) => {
  const canvas = canvasOf(event);
  if (!canvas || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  const turned = Math.min(Math.max(event.deltaY, -25), 25);
  zoomBy(canvas, Math.exp(-turned / 100), event.clientX, event.clientY);
}, { passive: false });

let spread;
document.addEventListener("touchstart", () => (spread = null));
document.addEventListener("touchmove", (event) => {
  const canvas = canvasOf(event), [one, other] = event.touches;
  if (!canvas || !other) return;
  const now = Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
  const middle = [(one.clientX + other.clientX) / 2, (one.clientY + other.clientY) / 2];
  if (spread) zoomBy(canvas, now / spread, ...middle);
  spread = now;
});

document.addEventListener("dragstart", (event) => {
  if (canvasOf(event)) event.preventDefault();
});
document.addEventListener("pointerdown", (down) => {
  const canvas = canvasOf(down);
  if (!canvas || down.button || down.pointerType !== "mouse") return;
  const { scrollLeft, scrollTop } = canvas;
  const listening = new AbortController(), { signal } = listening;
  document.addEventListener("pointermove", (event) => {
    const across = down.clientX - event.clientX, along = down.clientY - event.clientY;
    if (Math.hypot(across, along) < DRAG_FROM) return;
    canvas.setPointerCapture(event.pointerId); // Stops the click that ends a drag from following a link.
    canvas.scrollTo(scrollLeft + across, scrollTop + along);
  }, { signal });
  document.addEventListener("pointerup", () => listening.abort(), { signal });
});

// Keep the timeline's row labels in view.
document.addEventListener("scroll", ({ target }) => {
  if (zooms.has(target)) target.style.setProperty("--scrolled", `${target.scrollLeft / zooms.get(target)}px`);
}, true);

// Highlight the lines of the hovered or focused card, and of the groups that it is in.
for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, (event) => {
    const card = event.target.closest?.(".card, .label");
    const ids = card ? [card.id.replace("at-", ""), ...(card.dataset.inside?.split(" ") ?? [])] : [];
    for (const line of document.querySelectorAll(".line[data-from]")) {
      line.toggleAttribute("data-lit", ids.includes(line.dataset.from) || ids.includes(line.dataset.to));
    }
  });
}

document.addEventListener("shown", settle);
settle();
