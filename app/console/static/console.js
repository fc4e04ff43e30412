// Small conveniences, each asked for by a `data-` attribute.
const all = (selector) => document.querySelectorAll(selector);

// On a narrow screen the current tab may lie beyond the edge.
for (const tab of all(":is(.tabs, .subtabs) [aria-current]")) tab.parentNode.scrollLeft = tab.offsetLeft - (tab.parentNode.clientWidth - tab.offsetWidth) / 2;
// So may the current one of many Trials or examples.
for (const link of all(":is(.segments, .dots) [aria-current]")) link.parentNode.scrollTop = link.offsetTop - 40;

// data-fragment: an input that takes the secret after `#`, which a browser never sends or logs.
// data-with-fragment and data-without-fragment are shown accordingly.
function takeFragment() {
  if (!location.hash || location.hash === "#main" || !all("[data-fragment]").length) return;
  for (const input of all("[data-fragment]")) input.value = location.hash.slice(1);
  for (const part of all("[data-with-fragment]")) part.hidden = false;
  for (const part of all("[data-without-fragment]")) part.hidden = true;
  history.replaceState(null, "", location.pathname + location.search);
  document.querySelector("[data-with-fragment] button")?.focus();
}
takeFragment();
addEventListener("hashchange", takeFragment);

// data-copy="ID": a button that copies that element's text. data-back: one that goes back.
document.addEventListener("click", async ({ target }) => {
  for (const menu of all("details.menu[open]")) menu.open = menu.contains(target);
  if (target.closest("[data-back]")) history.back();
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(source.value ?? source.textContent);
    button.textContent = "Copied";
  } catch {
    // Plain HTTP has no clipboard.
    getSelection().selectAllChildren(source);
    button.textContent = "Selected: now copy it";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
});

// An answer can come between the two clicks of a double click, and put another button in that place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.type === "submit") event.preventDefault();
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector("details.menu[open]");
  if (key !== "Escape" || !menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

// data-rows: a table whose rows lead where their first link does.
document.addEventListener("click", ({ target }) => {
  if (target.closest("a") || !getSelection().isCollapsed) return;
  target.closest("[data-rows] tbody tr")?.querySelector("a")?.click();
});

// data-submit: a control that sends its form when it changes, and has the focus again afterwards.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-submit]")) return;
  sessionStorage.focused = target.name;
  target.form.requestSubmit();
});
[...all("[data-submit]")].find(({ name }) => name === sessionStorage.focused)?.focus();
sessionStorage.removeItem("focused");

// data-remember="NAME": a fold that stays as it was left, on every page of this tab that has it.
for (const fold of all("details[data-remember]")) {
  const key = `open ${fold.dataset.remember}`;
  fold.open = key in sessionStorage;
  fold.firstElementChild.addEventListener("click", () => (fold.open ? sessionStorage.removeItem(key) : sessionStorage.setItem(key, "")));
}

// data-live: an element with an id, which is fetched again until it comes back without the mark.
// Every rendering of a form has a new key, which is no change.
const markup = (part) => part.outerHTML.replaceAll(/name="form_key" value="[^"]*"/g, "");
const served = new Map([...all("[data-live]")].map((part) => [part.id, markup(part)]));
async function refresh() {
  if (!all("[data-live]").length) return;
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.redirected || response?.status === 401) return location.reload();
  if (response?.ok) {
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of all("[data-live]")) {
      const next = fresh.getElementById(part.id);
      if (!next) part.removeAttribute("data-live");
      // Replacing what has not changed would lose the reader's selection and scrolling.
      if (!next || markup(next) === served.get(part.id)) continue;
      served.set(part.id, markup(next));
      const controls = (element) => [...element.querySelectorAll("a, button, summary")];
      const focused = controls(part).indexOf(document.activeElement);
      for (const { id } of part.querySelectorAll("details[id][open]")) fresh.getElementById(id)?.setAttribute("open", "");
      part.replaceWith(next);
      controls(next)[focused]?.focus({ preventScroll: true });
    }
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 1000);
