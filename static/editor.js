// The profile editor. The server works out everything that is shown; this only tells it when to.

const editor = document.getElementById("editor");
const fields = editor.elements;
const markButton = document.getElementById("mark");
let selectedPassage = "";

const refresh = () => editor.dispatchEvent(new Event("refresh"));
const edited = () => editor.toggleAttribute("data-unsaved", Boolean(editor.querySelector(".when-unsaved")));

function keepInStep(input) {
  if (input.dataset.for) {
    document.getElementById(input.dataset.for).value = input.value;
  } else if (input.id) {
    const slider = editor.querySelector(`[data-for="${input.id}"]`);
    if (slider) slider.value = input.value || slider.max;
  }
}

// A window that a sample sets belongs to the sample's own model.
function followSample(input) {
  const own = fields.sample.selectedOptions[0].dataset;
  if (input === fields.sample) fields.model.value = own.model;
  if (input === fields.sample || input === fields.model) {
    fields.window.value = fields.model.value === own.model ? own.window : "";
  }
}

editor.addEventListener("input", ({ target }) => {
  keepInStep(target);
  followSample(target);
  if (target.name === "sample" || target.name === "view") fields.page.value = 1;
  if (target.closest("#controls")) edited();
  target.removeAttribute("aria-invalid");
  document.getElementById("preview-spent").replaceChildren();
  refresh();
});

on("click", "[data-page]", (button) => {
  fields.page.value = button.dataset.page;
  document.getElementById("detail").scrollIntoView();
  refresh();
});

on("click", "[data-add-slot]", () => {
  const count = fields["slots-TOTAL_FORMS"];
  const slots = document.getElementById("slots");
  const row = document.getElementById("empty-slot").innerHTML.replaceAll("__prefix__", count.value++);
  slots.insertAdjacentHTML("beforeend", row);
  slots.lastElementChild.querySelector("input").focus();
});

on("htmx:afterSwap", "#controls", (controls, event) => {
  // The notes inside it are swapped by every preview, which is no edit.
  if (event.target !== controls) return;
  edited();
  refresh();
});
editor.addEventListener("submit", () => editor.removeAttribute("data-unsaved"));
window.addEventListener("beforeunload", (event) => editor.hasAttribute("data-unsaved") && event.preventDefault());

document.addEventListener("selectionchange", () => {
  const selection = getSelection();
  const markable = selection.anchorNode?.parentElement?.closest("[data-markable]");
  selectedPassage = markable ? selection.toString().trim() : "";
  if (markButton) markButton.hidden = !selectedPassage;
});
on("mousedown", "#mark", (_, event) => event.preventDefault());
on("htmx:configRequest", "#mark", (_, event) => (event.detail.parameters.passage = selectedPassage));
on("htmx:afterRequest", "#mark", () => getSelection().removeAllRanges());
