// data-unsent: a form whose entries a link, a reload or signing out would lose. The browser asks first.
(() => {
  // By name, since the form is replaced when a button shows the page again with the same entries.
  const untouched = new Map();
  const form = () => document.querySelector("form[data-unsent]");
  const entered = (name) => new FormData(form()).getAll(name).join("\n");

  function remember() {
    for (const { name, type } of form()?.elements ?? []) {
      const isEntry = name && type !== "hidden" && type !== "submit";
      if (isEntry && !untouched.has(name)) untouched.set(name, entered(name));
    }
  }
  remember();
  new MutationObserver(remember).observe(document.body, { childList: true });

  // Going back loads the newest revision, and the browser puts the earlier entries over it. Saving
  // those would undo what was saved since, with no conflict. Other scripts then see the reset form.
  addEventListener("pageshow", () => {
    const seen = form()?.elements.seen?.value;
    if (history.state && history.state.seen !== seen) {
      form()?.reset();
      untouched.clear();
      remember();
    }
    history.replaceState({ seen }, "");
  }, { capture: true });

  addEventListener("beforeunload", (event) => {
    // A form that is busy has been sent, and this is its answer.
    if (!form() || form().ariaBusy) return;
    const isChanged = ([name, text]) => form().elements[name] && entered(name) !== text;
    if ([...untouched].some(isChanged)) event.preventDefault();
  });
})();
