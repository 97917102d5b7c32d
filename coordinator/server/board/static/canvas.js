// Pan, zoom and folding. A canvas is an ordinary scrolling box, so touch, wheel and arrow keys pan it already.
import { refresh } from "./live.js";

const MIN_ZOOM = 0.05, MAX_ZOOM = 2.5, READABLE = 0.64, STEP = 1.25, DRAG_FROM = 4;
const zooms = new WeakMap();
let followed;

const picture = (canvas) => canvas.firstElementChild;
const size = (canvas) => picture(canvas).viewBox.baseVal;
const canvasOf = (event) => event.target.closest?.(".canvas");

function fitting(canvas) {
  const { width, height } = size(canvas);
  const tallest = parseFloat(getComputedStyle(canvas).maxHeight);
  return Math.min((canvas.offsetWidth - 2) / width, (tallest - 2) / height, 1.1);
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
}

function press(canvas, sign) {
  zoom(canvas, sign === "0" ? fitting(canvas) : zooms.get(canvas) * (sign === "-" ? 1 / STEP : STEP));
}

document.addEventListener("click", (event) => {
  const sign = event.target.dataset?.zoom;
  if (sign) press(event.target.closest(".figure-panel").querySelector(".canvas"), sign);
  const link = event.target.closest(".canvas a");
  if (!link || event.ctrlKey || event.metaKey || !link.getAttribute("href").startsWith(location.pathname)) return;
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
  zoom(canvas, zooms.get(canvas) * Math.exp(-turned / 100), event.clientX, event.clientY);
}, { passive: false });

let spread;
document.addEventListener("touchstart", () => (spread = null));
document.addEventListener("touchmove", (event) => {
  const canvas = canvasOf(event), [one, other] = event.touches;
  if (!canvas || !other) return;
  const now = Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
  const middle = [(one.clientX + other.clientX) / 2, (one.clientY + other.clientY) / 2];
  if (spread) zoom(canvas, (zooms.get(canvas) * now) / spread, ...middle);
  spread = now;
});

document.addEventListener("dragstart", (event) => canvasOf(event) && event.preventDefault());
document.addEventListener("pointerdown", (down) => {
  const canvas = canvasOf(down);
  if (!canvas || down.button || down.pointerType !== "mouse") return;
  const { scrollLeft, scrollTop } = canvas, listening = new AbortController(), { signal } = listening;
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

// Highlight the lines of the hovered or focused card.
for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, (event) => {
    const id = event.target.closest?.(".card, .label")?.id.replace("at-", "");
    for (const line of document.querySelectorAll(".line[data-from]")) {
      line.toggleAttribute("data-lit", id === line.dataset.from || id === line.dataset.to);
    }
  });
}

document.addEventListener("shown", settle);
settle();
