// The form of a Policy, a Rubric or a check. Without a script, it shows every field.
//
// data-rule: the fields of one rule.
// data-when="SELECTOR": a part that is shown only while its rule has something that matches.
// data-stale: a notice that is shown once the form has changed.
(() => {
  function show() {
    for (const part of document.querySelectorAll("[data-when]")) {
      part.hidden = !part.closest("[data-rule]").querySelector(part.dataset.when);
    }
  }
  show();
  addEventListener("pageshow", show);
  new MutationObserver(show).observe(document.body, { childList: true });

  document.addEventListener("change", ({ target }) => {
    show();
    // A passage that is ticked joins the cited ones, where the next search leaves it alone.
    if (!target.closest("#found")) return;
    const cited = document.getElementById("cited");
    cited.querySelector(`[value="${target.value}"]`)?.closest("li").remove();
    cited.append(target.closest("li"));
    target.focus();
  });

  document.addEventListener("input", ({ target }) => {
    if (["note", "find", "benchmark"].includes(target.name)) return;
    document.querySelector("[data-stale]")?.removeAttribute("hidden");
  });
})();
