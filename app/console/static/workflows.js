// Forms that keep what was typed or chosen, such as a file. Each also works as a plain form.
//
// data-keep: a form that is sent in the background, and shows a refusal in place. Any POST form
//   with a field to type in is one, so that a refusal never takes its text away.
// data-keep="ID": when the answer is a page, that part of it replaces this page's.
// data-refresh="ID": a control, or a group of them, whose change presses that button.
// data-forget="ID": a control whose change empties that element first.
// data-ask="ID": a group of controls. As they are filled in, that element shows what its
//   data-source answers to their values.
// data-scriptless: a button that is needed only where no script runs.
// data-confirm: a question to ask before a button sends its form.
// data-draft="NAME": a text area whose text comes back in this tab, until its own form is accepted.
(() => {
  const latest = new WeakMap();
  const signedOut = new WeakSet();
  const TYPED = "textarea, input:not([type]), [type=text], [type=url], [type=number]";
  const PAUSE_MS = 250;

  const empty = (control) => document.getElementById(control?.dataset.forget)?.replaceChildren();

  const drafts = (scope) => [...scope.querySelectorAll("[data-draft]")];
  const draftName = (area) => `draft ${area.dataset.draft}`;

  // What another form of the page holds goes when this one is accepted, so that is asked too.
  function question(form, button) {
    const others = [...document.querySelectorAll("main :is(textarea:not([data-draft]), [type=file])")];
    const isLost = (field) => field.form?.method === "post" && field.form !== form && field.value !== field.defaultValue;
    const leaves = form.method === "post" && form.closest("main");
    const loss = leaves && others.some(isLost) && "What you typed or chose elsewhere on this page has not been sent, and will be lost.";
    return [loss, button?.dataset.confirm].filter(Boolean).join("\n\n");
  }

  function send(form, button) {
    const address = new URL(button?.getAttribute("formaction") ?? form.action, location.href);
    const data = new FormData(form, button);
    if (form.method === "get") {
      address.search = new URLSearchParams(data);
      return fetch(address);
    }
    const body = form.enctype === "multipart/form-data" ? data : new URLSearchParams(data);
    return fetch(address, { method: "POST", body, headers: { "x-console-form": "1" } });
  }

  function excuse(form, response) {
    const notice = Object.assign(document.createElement("div"), { className: "notice bad", role: "alert" });
    if (response?.status === 401) {
      signedOut.add(form);
      const link = Object.assign(document.createElement("a"), { href: "/console/sign-in", target: "_blank", text: "Sign in" });
      const wayIn = location.pathname.startsWith("/console/expert") ? "Open your link" : link;
      notice.append("You are signed out, so this was not saved. ", wayIn, " in another tab, and then send it again from this one.");
    } else if (form.querySelector("[type=file]")) {
      notice.textContent = "That could not be sent. If the file has changed, choose it again.";
    } else {
      notice.textContent = "That could not be sent. Check your connection, and try again.";
    }
    return notice;
  }

  function refuse(form, button, notice) {
    notice.dataset.refusal = "";
    const row = button?.closest(".row");
    row && form.contains(row) ? row.before(notice) : form.append(notice);
    point(form, button, notice);
  }

  // A refresh happens while the user works elsewhere in the form, so it leaves the focus alone.
  function point(form, button, notice) {
    const field = refusals.place(form, notice, button);
    if (!button?.formNoValidate) field?.focus({ preventScroll: true });
    field ? field.scrollIntoView({ block: "center" }) : notice.scrollIntoView({ block: "nearest" });
  }

  function goTo(address) {
    const target = new URL(address, location.href);
    const isHere = target.pathname + target.search === location.pathname + location.search;
    if (!target.hash) scrollTo(0, 0);
    location.assign(target);
    // A browser only scrolls when no more than the part after `#` is new.
    if (isHere && target.hash) location.reload();
  }

  function replace(part, next) {
    const { name, value, type } = document.activeElement;
    for (const open of part.querySelectorAll("details[id][open]")) {
      next.querySelector(`#${open.id}`)?.setAttribute("open", "");
    }
    const hadFocus = part.contains(document.activeElement);
    part.replaceWith(next);
    const same = (field) => field.name === name && (!["checkbox", "submit"].includes(type) || field.value === value);
    if (hadFocus) ([...next.querySelectorAll("[name]")].find(same) ?? next).focus();
  }

  document.addEventListener("submit", async (event) => {
    const { target: form, submitter: button } = event;
    const asked = question(form, button);
    if (asked && !confirm(asked)) return event.preventDefault();
    const id = form.dataset.keep ?? (form.method === "post" && form.querySelector(TYPED) ? "main" : null);
    if (id === null || event.defaultPrevented) return;
    event.preventDefault();
    // A form that was sent twice would be refused, and hide the first answer.
    if (form.ariaBusy && button && !button.formNoValidate) return;
    if (form.querySelector("[type=file]")?.reportValidity() === false) return;
    latest.set(form, event);
    form.ariaBusy = "true";
    const response = await send(form, button).catch(() => null);
    const html = await response?.text().catch(() => "");
    const onward = response?.redirected ? response.url : response?.headers.get("location");
    if (onward) {
      for (const area of drafts(form)) sessionStorage.removeItem(draftName(area));
      return goTo(onward);
    }
    if (latest.get(form) !== event) return;
    form.ariaBusy = null;
    refusals.forget();
    const page = new DOMParser().parseFromString(html ?? "", "text/html");
    // The new session has a CSRF token of its own, which the refusal's page carries.
    const token = response?.status === 403 && page.querySelector("[name=csrf]")?.value;
    if (token && signedOut.delete(form)) {
      for (const field of document.querySelectorAll("[name=csrf]")) field.value = token;
      return form.requestSubmit(button);
    }
    const next = id === "main" && !response?.ok ? null : page.getElementById(id);
    const said = response?.status === 401 ? null : page.querySelector("[role=alert]");
    // What a refresh cannot renew would pass for its answer.
    if (!next && button?.formNoValidate) empty(form.querySelector("[data-forget]"));
    if (!next) return refuse(form, button, said ?? excuse(form, response));
    replace(document.getElementById(id), next);
    const refusal = next.querySelector("[data-refusal]");
    if (refusal) point(form, button, refusal);
    if (form.method === "get") history.replaceState(null, "", response.url);
  });

  function refresh(target) {
    const button = document.getElementById(target.closest("[data-refresh]")?.dataset.refresh);
    if (!button || target.form.querySelector("[type=file]")?.files.length === 0) return;
    target.form.requestSubmit(button);
  }

  document.addEventListener("change", ({ target }) => {
    empty(target);
    refresh(target);
  });
  // Choosing a file again under the same name is a "cancel", although its content may be new.
  document.addEventListener("cancel", ({ target }) => refresh(target));

  function ask(group) {
    const part = document.getElementById(group?.dataset.ask);
    if (!part) return;
    clearTimeout(latest.get(part));
    const timer = setTimeout(async () => {
      const asked = ([name, value]) => typeof value === "string" && group.querySelector(`[name="${name}"]`);
      const query = new URLSearchParams([...new FormData(group.closest("form"))].filter(asked));
      const response = await fetch(`${part.dataset.source}?${query}`).catch(() => null);
      const html = response?.ok && !response.redirected ? await response.text() : "";
      if (latest.get(part) === timer) part.innerHTML = html.trim();
    }, PAUSE_MS);
    latest.set(part, timer);
  }

  document.addEventListener("input", ({ target }) => ask(target.closest("[data-ask]")));

  for (const area of drafts(document)) {
    area.addEventListener("input", () => sessionStorage.setItem(draftName(area), area.value));
    area.value = sessionStorage.getItem(draftName(area)) ?? "";
    if (area.value) area.closest("details")?.setAttribute("open", "");
  }

  addEventListener("pageshow", () => {
    for (const form of document.forms) form.ariaBusy = null;
    // Going back brings back what was typed.
    document.querySelectorAll("[data-ask]").forEach(ask);
  });
  for (const button of document.querySelectorAll("[data-scriptless]")) button.hidden = true;
})();
