// What is typed in a form with `data-draft` outlives a reload, and a look at another page, until it has been sent.
const key = (form) => `draft ${form.getAttribute("action")}`;
const fields = (form) => [...form.querySelectorAll("textarea, input:not([type]), select")];
const sent = new WeakSet();

export function forget(form) {
  sent.add(form);
  sessionStorage.removeItem(key(form));
}

for (const form of document.querySelectorAll("[data-draft]")) {
  const draft = JSON.parse(sessionStorage.getItem(key(form)) ?? "{}");
  for (const field of fields(form)) {
    const isOffered = !field.options || [...field.options].some(({ value }) => value === draft[field.name]);
    if (!field.value && draft[field.name] && isOffered) field.value = draft[field.name];
  }
  addEventListener("pagehide", () => {
    if (sent.has(form)) return;
    sessionStorage.setItem(key(form), JSON.stringify(Object.fromEntries(fields(form).map(({ name, value }) => [name, value]))));
  });
}
