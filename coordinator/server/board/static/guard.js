// Keeps a tap from falling on a button that has just taken another's place, as the second of a double tap would.
export const GUARD_MILLIS = 1200;
const FINGER = 24;

// What a button would do: two are the same if they would send the same request about the same version of an item.
function purpose(button) {
  const { seen, version } = button.form.elements;
  return [button.form.getAttribute("action"), seen?.value, version?.value, button.name, button.value, button.textContent].join(" ");
}

function places() {
  const within = document.querySelector("dialog[open]") ?? document;
  return [...within.querySelectorAll("form[method=post] button")]
    .filter((button) => button.checkVisibility())
    .map((button) => ({ button, purpose: purpose(button), box: button.getBoundingClientRect() }));
}

const touches = (one, other) =>
  one.left < other.right + FINGER && other.left < one.right + FINGER && one.top < other.bottom + FINGER && other.top < one.bottom + FINGER;
const hasStayed = (now, was) => now.purpose === was.purpose && Math.hypot(now.box.x - was.box.x, now.box.y - was.box.y) < 4;

// Runs `change`, which alters the page. Keys need no guard, since the focus never passes to another item's button.
export function guarding(change) {
  const before = places().filter(({ box }) => box.bottom > 0 && box.top < innerHeight);
  change();
  for (const now of places()) {
    const near = before.filter((was) => touches(now.box, was.box));
    if (near.some((was) => hasStayed(now, was)) || near.every((was) => was.purpose === now.purpose)) continue;
    const resting = { pointerEvents: "none", opacity: 0.45 };
    now.button.animate([resting, resting], GUARD_MILLIS);
  }
}
