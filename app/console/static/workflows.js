// Forms that keep what was typed or chosen, such as a file. Each also works as a plain form.
//
// data-keep: a form that is sent in the background, and shows a refusal in place.
// data-keep="ID": when the answer is a page, that part of it replaces this page's.
// data-refresh="ID": a control, or a group of them, whose change presses that button.
// data-forget="ID": a control whose change empties that element first.
// data-scriptless: a button that is needed only where no script runs.
// data-confirm: a question to ask before a button sends its form.
(() => {
  const latest = new WeakMap();

  function send(form, button) {
    const address = new URL(button?.getAttribute("formaction") ?? form.action, location.href);
    const data = new FormData(form, button);
    if (form.method === "get") {
      address.search = new URLSearchParams(data);
      return fetch(address);
    }
    const body = form.enctype === "multipart/form-data" ? data : new URLSearchParams(data);
    return fetch(address, { method: "POST", body });
  }

  function excuse(form, response) {
    const notice = Object.assign(document.createElement("div"), { className: "notice bad", role: "alert" });
    if (response?.status === 401) {
      notice.textContent = "You are signed out, so this was not saved. Copy what you wrote, and sign in or open your link again.";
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
    notice.scrollIntoView({ block: "nearest" });
  }

  function replace(part, next) {
    const { name, value, type } = document.activeElement;
    for (const open of part.querySelectorAll("details[id][open]")) {
      next.querySelector(`#${open.id}`)?.setAttribute("open", "");
    }
    const hadFocus = part.contains(document.activeElement);
    part.replaceWith(next);
    const same = (field) => field.name === name && (type !== "checkbox" || field.value === value);
    if (hadFocus) ([...next.querySelectorAll("[name]")].find(same) ?? next).focus();
  }

  document.addEventListener("submit", async (event) => {
    const { target: form, submitter: button } = event;
    if (button?.dataset.confirm && !confirm(button.dataset.confirm)) return event.preventDefault();
    if (!("keep" in form.dataset)) return;
    event.preventDefault();
    // A form that was sent twice would be refused, and hide the first answer.
    if (form.ariaBusy && button && !button.formNoValidate) return;
    if (form.querySelector("[type=file]")?.reportValidity() === false) return;
    latest.set(form, event);
    form.ariaBusy = "true";
    const response = await send(form, button).catch(() => null);
    const html = await response?.text().catch(() => "");
    if (response?.redirected) {
      scrollTo(0, 0);
      return location.assign(response.url);
    }
    if (latest.get(form) !== event) return;
    form.ariaBusy = null;
    for (const old of document.querySelectorAll("[data-refusal]")) old.remove();
    const page = new DOMParser().parseFromString(html ?? "", "text/html");
    const id = form.dataset.keep;
    const next = id === "main" && !response?.ok ? null : page.getElementById(id);
    const said = response?.status === 401 ? null : page.querySelector("[role=alert]");
    if (!next) return refuse(form, button, said ?? excuse(form, response));
    replace(document.getElementById(id), next);
    if (form.method === "get") history.replaceState(null, "", response.url);
  });

  document.addEventListener("change", ({ target }) => {
    document.getElementById(target.dataset.forget)?.replaceChildren();
    const button = document.getElementById(target.closest("[data-refresh]")?.dataset.refresh);
    if (!button || target.form.querySelector("[type=file]")?.files.length === 0) return;
    target.form.requestSubmit(button);
  });

  addEventListener("pageshow", () => {
    for (const form of document.forms) form.ariaBusy = null;
  });
  for (const button of document.querySelectorAll("[data-scriptless]")) button.hidden = true;
})();
