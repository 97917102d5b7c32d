// Moves tasks in the queue, by pointer or by keyboard.
import { hold, read, show, toast } from "./live.js";

const DRAG_FROM = 5, EDGE = 60;
const rows = () => [...document.querySelectorAll("[data-move]")];

// Moves run one at a time, so that each key press starts from the task's latest position.
let moves = Promise.resolve();
function move(row, choose) {
  moves = moves.then(async () => {
    const where = choose();
    if (!where) return;
    const body = new URLSearchParams(where);
    const { page, problem } = await read(await fetch(`/board/tasks/${row.dataset.move}/move`, { method: "POST", body }));
    toast(problem ?? "");
    if (!page) return;
    show(page);
    const place = rows().indexOf(row) + 1;
    document.getElementById("spoken").textContent = place ? `Moved to place ${place}` : "Moved to another page";
    if (place && row.contains(document.activeElement)) row.scrollIntoView({ block: "nearest" });
  }).catch(() => toast("The server cannot be reached."));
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

document.addEventListener("dragstart", (event) => event.target.closest?.("[data-move]") && event.preventDefault());

document.addEventListener("pointerdown", (down) => {
  const row = down.target.closest("[data-move]");
  // On a touch screen only the handle drags, so that the rest of the row can scroll.
  if (!row || down.button || (down.pointerType === "touch" && !down.target.matches(".grip"))) return;
  const listening = new AbortController(), { signal } = listening;
  let release, target, where;

  document.addEventListener("pointermove", (event) => {
    if (!release && Math.abs(event.pageY - down.pageY) < DRAG_FROM) return;
    release ??= hold();
    row.setPointerCapture(event.pointerId);
    row.dataset.drop = "dragged";
    if (event.clientY < EDGE || event.clientY > innerHeight - EDGE) scrollBy(0, event.clientY < EDGE ? -14 : 14);
    row.style.translate = `0 ${event.pageY - down.pageY}px`;
    target?.removeAttribute("data-drop");
    const all = rows(), index = all.indexOf(row), up = event.pageY < down.pageY;
    target = up
      ? all.slice(0, index).find((other) => event.clientY < other.getBoundingClientRect().bottom)
      : all.slice(index + 1).findLast((other) => event.clientY > other.getBoundingClientRect().top);
    where = target && { [(target.dataset.drop = up ? "before" : "behind")]: target.dataset.move };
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
