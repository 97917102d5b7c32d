// Reviewing a change: keys for moving on, and line numbers that name their line in the comments.
const comments = document.getElementById("comments");

document.addEventListener("keydown", (event) => {
  if (event.target.form || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = [...document.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === event.key);
  if (!control) return;
  event.preventDefault();
  if (control.href) control.click();
  else control.focus();
});

document.addEventListener("click", ({ target }) => {
  if (!comments || !target.matches(".patch th:not(:empty)")) return;
  const place = `${target.closest("table").dataset.path}:${target.textContent}`;
  const old = target.parentElement.matches(".removed") ? " (before the change)" : "";
  comments.value = `${comments.value.trimEnd()}\n${place}${old}: `.trimStart();
  comments.dispatchEvent(new Event("input", { bubbles: true }));
  comments.focus({ preventScroll: true });
});
