// Behaviour that any page can ask for with a data attribute. The content security policy allows no inline script.

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

const wordsFor = (name) => document.getElementById("words").content.querySelector(`[data-says="${name}"]`);

function showError(text, { requestConfig }) {
  const toast = document.getElementById("toast");
  toast.dataset.verb = requestConfig.verb;
  toast.querySelector("span").textContent = text;
  toast.hidden = false;
}

function reasonOf(request) {
  try {
    const { detail } = JSON.parse(request.responseText);
    if (typeof detail === "string") return detail;
  } catch {
    // A proxy's error page, or no body at all.
  }
  return wordsFor("failed").textContent;
}

document.addEventListener("htmx:responseError", ({ detail }) => showError(reasonOf(detail.xhr), detail));
document.addEventListener("htmx:sendError", ({ detail }) => showError(wordsFor("unreachable").textContent, detail));
// A poll that succeeds must not take away the reason why a form was refused.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const toast = document.getElementById("toast");
  if (detail.successful && (detail.requestConfig.verb !== "get" || toast.dataset.verb === "get")) toast.hidden = true;
});

on("click", "[data-dismiss]", (button) => (button.parentElement.hidden = true));
on("click", "[data-print]", () => window.print());
on("change", "form[data-autosubmit]", (form) => form.requestSubmit());
on("click", ".menu-button", (button) =>
  button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") === "false"),
);
on("submit", "form", (form, event) => {
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !window.confirm(question)) event.preventDefault();
});
on("click", "tr[data-href]", (row, event) => {
  const onControl = event.target.closest("a, button, input, select, summary");
  if (!onControl && getSelection().isCollapsed) location.href = row.dataset.href;
});
on("click", "[data-copy]", async (button) => {
  const source = document.getElementById(button.dataset.copy);
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(source.value ?? source.textContent);
    button.textContent = wordsFor("copied").textContent;
  } catch {
    // Browsers keep the clipboard from pages served without TLS.
    getSelection().selectAllChildren(source);
    button.textContent = wordsFor("selected").textContent;
  }
  setTimeout(() => (button.textContent = label), 2000);
});

// The keyboard can scroll only what it can focus.
function focusScrollers() {
  for (const box of document.querySelectorAll(".table-wrap, pre")) {
    if (box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight) box.tabIndex = 0;
  }
}
for (const type of ["DOMContentLoaded", "htmx:afterSettle", "toggle", "resize"]) {
  window.addEventListener(type, focusScrollers, true);
}
