// Moves tasks in the queue, by pointer or by keyboard.
import { hold, post, read, show, tell, toast, unreachable } from "./live.js";

const DRAG_FROM = 5, EDGE = 60, SCROLL_STEP = 14;
const rows = () => [...document.querySelectorAll("[data-move]")];

// Moves run one at a time, so that each key press starts from the task's latest position.
let moves = Promise.resolve();
function move(row, choose) {
  moves = moves.then(async () => {
    const where = choose();
    if (!where || !row.isConnected) return;
    const body = new URLSearchParams({ ...where, seen: row.dataset.seen });
    const index = rows().indexOf(row), hadFocus = row.contains(document.activeElement);
    const { page, question, problem } = await read(await post(`/board/tasks/${row.dataset.move}/move`, body));
    toast(problem ?? (question ? "That task has changed meanwhile, so it was not moved." : ""));
    if (!page) return;
    show(page);
    tell(page);
    const place = rows().indexOf(row) + 1;
    document.getElementById("spoken").textContent = place ? `Moved to place ${place}` : "Moved to another page";
    if (place && hadFocus) row.scrollIntoView({ block: "nearest" });
    if (place) return;
    toast(`${page.getElementById("toast").textContent} It is on another page now.`, { calm: true });
    // Not the handle, or a second press of the key would move the task that has taken its place.
    if (hadFocus) (rows()[index] ?? rows().at(-1))?.querySelector(".name").focus();
  }).catch(() => unreachable("The task was not moved."));
  return moves;
}

document.addEventListener("keydown", (event) => {
  if (!event.target.matches(".grip")) return;
  const row = event.target.closest("[data-move]");
  const past = (step, side) => {
    const other = rows()[rows().indexOf(row) + step];
    return other && { [side]: other.dataset.move };
  };
  const choose = {
    ArrowUp: () => past(-1, "before"),
    ArrowDown: () => past(1, "behind"),
    Home: () => ({ place: "top" }),
    End: () => ({ place: "bottom" }),
  }[event.key];
  if (!choose) return;
  event.preventDefault();
  move(row, choose);
});

document.addEventListener("dragstart", (event) => {
  if (event.target.closest?.("[data-move]")) event.preventDefault();
});

document.addEventListener("pointerdown", (down) => {
  const row = down.target.closest("[data-move]");
  // On a touch screen only the handle drags, so that the rest of the row can scroll.
  if (!row || down.button || (down.pointerType === "touch" && !down.target.matches(".grip"))) return;
  const listening = new AbortController(), { signal } = listening;
  const startY = down.pageY;
  let release, target, where, pointerY;

  function follow() {
    const moved = pointerY + scrollY - startY, up = moved < 0;
    row.style.translate = `0 ${moved}px`;
    target?.removeAttribute("data-drop");
    const all = rows(), index = all.indexOf(row);
    target = up
      ? all.slice(0, index).find((other) => pointerY < other.getBoundingClientRect().bottom)
      : all.slice(index + 1).findLast((other) => pointerY > other.getBoundingClientRect().top);
    const side = up ? "before" : "behind";
    if (target) target.dataset.drop = side;
    where = target && { [side]: target.dataset.move };
  }

  // Runs every frame, since a pointer that rests at the edge sends no events.
  function scrollAtEdge() {
    if (signal.aborted) return;
    const moreBelow = row.parentElement.getBoundingClientRect().bottom > innerHeight - EDGE;
    let step = 0;
    if (pointerY < EDGE) step = -SCROLL_STEP;
    else if (pointerY > innerHeight - EDGE && moreBelow) step = SCROLL_STEP;
    if (step) {
      scrollBy(0, step);
      follow();
    }
    requestAnimationFrame(scrollAtEdge);
  }

  document.addEventListener("pointermove", (event) => {
    if (!release && Math.abs(event.pageY - startY) < DRAG_FROM) return;
    pointerY = event.clientY;
    if (!release) requestAnimationFrame(scrollAtEdge);
    release ??= hold();
    row.setPointerCapture(event.pointerId);
    row.dataset.drop = "dragged";
    follow();
  }, { signal });

  const end = async (event) => {
    if (event.type === "keydown" && event.key !== "Escape") return;
    listening.abort();
    if (event.type === "pointerup" && where) await move(row, () => where);
    row.style.translate = "";
    for (const marked of [row, target]) marked?.removeAttribute("data-drop");
    release?.();
  };
  for (const type of ["pointerup", "pointercancel", "keydown"]) document.addEventListener(type, end, { signal });
});
