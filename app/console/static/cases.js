// data-add="ID": a button that adds the template before it to that list.
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-add]");
  if (!button) return;
  const list = document.getElementById(button.dataset.add);
  list.append(button.previousElementSibling.content.cloneNode(true));
  const [speaker, before] = [1, 2].map((n) => list.children[list.children.length - n]?.querySelector("select"));
  // Speakers take turns. A text above the list is the user's.
  const opening = list.previousElementSibling?.value ? "user" : "";
  if (speaker) speaker.value = (before?.value ?? opening) === "user" ? "assistant" : "user";
  list.lastElementChild.querySelector("input:not([type=hidden]), textarea").focus();
});

// data-tick-all="NAME": a box that ticks all those of that name. Ticking shows what can be done.
document.addEventListener("change", ({ target }) => {
  const boxes = target.form?.querySelectorAll(`[name="${target.dataset.tickAll}"]`) ?? [];
  for (const box of boxes) box.checked = target.checked;
  if (target.matches(".tick :checked")) document.getElementById("labelling").open = true;
  if (target.name === "facet") target.form.elements.value.setAttribute("list", `values-${target.value}`);
});
