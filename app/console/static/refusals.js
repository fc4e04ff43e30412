// Moves each fault of a refusal to its field, in the form's own words. `ui.refusal` marks them:
//
// data-at: a fault, with a path whose steps may be names of fields.
// data-name and data-id: words to replace by a field's label, or by that of the choice with the id.
//
// In a form of several cards, the fields are named `card.field`. The card is the path's first step,
// or else the value of the button that was pressed.
const refusals = (() => {
  const TICKED = "[type=checkbox], [type=radio]";
  let serial = 0;

  // A fold can be opened, but a field that the form hides is not being asked for.
  function isOffered(control) {
    for (let part = control; part; part = part.parentElement) {
      if (getComputedStyle(part).display === "none") return false;
    }
    return true;
  }

  const controlsIn = (scope) => [...scope.querySelectorAll(":is(input, select, textarea)[name]")].filter(isOffered);

  function prefixOf(form, path, button) {
    const prefixes = [path.split(".")[0], button?.value].map((card) => `${card}.`);
    return prefixes.find((prefix) => [...form.elements].some(({ name }) => name.startsWith(prefix))) ?? "";
  }

  // The innermost field that the path names, and whether it stands for all of that name.
  function find(form, path, prefix) {
    let [found, controls] = [null, controlsIn(form)];
    for (const [, name, index] of path.matchAll(/([^.[\]]+)(?:\[(\d+)\])?/g)) {
      const named = controls.filter((control) => [prefix + name, `${prefix}more_${name}`].includes(control.name));
      const item = named.filter((control) => control.checked)[index];
      if (named.length) found = { control: item ?? named[0], whole: !item && named.length > 1 };
      // A choice in a list may have fields of its own.
      const own = item?.closest("li");
      if (own && form.contains(own)) controls = controlsIn(own);
    }
    return found;
  }

  function labelOf({ control, whole }) {
    const group = whole && control.closest("fieldset")?.querySelector("legend, h2");
    const label = (group || control.labels?.[0])?.cloneNode(true);
    for (const aside of label?.querySelectorAll("select, textarea, .hint, .muted") ?? []) aside.remove();
    return label?.textContent.replace("(optional)", "").trim() || control.ariaLabel;
  }

  function reword(form, notice, prefix) {
    const say = (mark, label) => label && (mark.textContent = `“${label}”`);
    for (const mark of notice.querySelectorAll("[data-name]")) {
      const found = find(form, mark.dataset.name, prefix);
      say(mark, found && labelOf(found));
    }
    for (const mark of notice.querySelectorAll("[data-id]")) {
      const control = form.querySelector(`[value="${mark.dataset.id}"]:not([type=hidden])`);
      say(mark, control && (control.text ?? labelOf({ control })));
    }
  }

  // What the message goes below.
  function anchorOf({ control, whole }) {
    const label = control.closest("label") ?? control;
    if (control.matches(TICKED)) {
      const group = control.closest(".picks, .pills") ?? (whole && control.closest("ul"));
      if (group && control.form.contains(group)) return group;
    }
    if (label.parentElement.matches(".row")) return label.parentElement;
    if (label.parentElement.matches(".fields")) {
      // The field and its message share one cell of the grid.
      const cell = Object.assign(document.createElement("div"), { className: "stack tight faulted" });
      label.replaceWith(cell);
      cell.append(label);
    }
    return label;
  }

  function clear(message) {
    for (const control of document.querySelectorAll(`[aria-errormessage="${message.id}"]`)) {
      control.removeAttribute("aria-invalid");
      control.removeAttribute("aria-errormessage");
    }
    message.remove();
  }

  function attach(found, text) {
    const { control } = found;
    const said = document.getElementById(control.getAttribute("aria-errormessage"));
    if (said) return said.textContent.includes(text.textContent) || said.append(" ", text);
    const message = Object.assign(document.createElement("p"), { className: "fault", id: `fault-${++serial}`, role: "alert" });
    message.append(text);
    anchorOf(found).after(message);
    for (const same of controlsIn(control.form).filter((other) => other === control || (found.whole && other.name === control.name))) {
      same.setAttribute("aria-invalid", "true");
      same.setAttribute("aria-errormessage", message.id);
    }
    for (let fold = control; (fold = fold.parentElement.closest("details")); ) fold.open = true;
  }

  // What belongs to no field stays in the notice. Gives the first field at fault.
  function place(form, notice, button) {
    const focused = document.activeElement;
    for (const fault of notice.querySelectorAll("[data-at]")) {
      const path = fault.dataset.at;
      const prefix = prefixOf(form, path, button);
      reword(form, fault, prefix);
      const found = find(form, path, prefix);
      if (!found) continue;
      attach(found, fault.querySelector("[data-message]"));
      fault.remove();
    }
    if (!notice.textContent.trim()) notice.remove();
    focused.focus({ preventScroll: true });
    return form.querySelector("[aria-invalid]");
  }

  function forget() {
    for (const notice of document.querySelectorAll("[data-refusal]")) notice.remove();
    document.querySelectorAll(".fault").forEach(clear);
  }

  document.addEventListener("input", ({ target }) => {
    const message = document.getElementById(target.getAttribute("aria-errormessage"));
    if (message) clear(message);
  });

  // A page may come with a refusal, as when its address holds the form's values.
  const [notice, form] = ["main [data-refusal]", "main form"].map((one) => document.querySelector(one));
  if (notice && form) place(notice.closest("form") ?? form, notice);

  return { place, forget };
})();
