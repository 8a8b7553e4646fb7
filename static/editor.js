// The profile editor. The server works out everything that is shown; this only tells it when to.

const editor = document.getElementById("editor");
const fields = editor.elements;
const markButton = document.getElementById("mark");
const requestCard = document.getElementById("detail");
const slots = document.getElementById("slots");
const slotCount = fields["slots-TOTAL_FORMS"];
const SCENE = ["sample", "model", "window", "remaining", "cache"];
// These choose what is shown of one request, so the replay and the controls' effects stand.
const SHOWN = ["step", "view", "page", "ungrouped", "recall_before", "recall_after"];
// The slower parts wait for a dragged slider to rest.
const REST_MS = 250;

const part = (name) => editor.querySelector(`[data-part="${name}"]`);
const changes = { preview: 0, replay: 0, effects: 0 };
const answered = { preview: 0, replay: -1, effects: -1 };
let resting;
let selectedPassage = "";

function showWhatIsStale() {
  const stale = Object.keys(changes).filter((name) => answered[name] !== changes[name]);
  editor.dataset.stale = stale.join(" ");
  const copy = document.getElementById("copy-request");
  if (copy) copy.disabled = stale.includes("preview") || Boolean(editor.querySelector("#preview-problem *"));
}

function update(name) {
  htmx.trigger(part(name), "update");
}

function refresh({ whole = true } = {}) {
  for (const name of whole ? Object.keys(changes) : ["preview"]) changes[name]++;
  showWhatIsStale();
  update("preview");
  if (!whole) return;
  clearTimeout(resting);
  resting = setTimeout(() => update("replay"), REST_MS);
}

// An empty field shows what is in force in its place.
function showWhatIsInForce() {
  const inForce = document.getElementById("in-force")?.dataset;
  if (!inForce) return;
  for (const name of ["model", "window", "remaining", "step"]) fields[name].placeholder = inForce[name];
  fields.step.max = inForce.steps;
  fields.step.closest("label").hidden = inForce.steps === "1";
  if (!fields.remaining.value) editor.querySelector('[data-for="id_remaining"]').value = inForce.remaining;
  const scene = new URLSearchParams(SCENE.filter((name) => fields[name].value).map((name) => [name, fields[name].value]));
  for (const link of document.querySelectorAll("[data-with-scene]")) link.search = scene;
}

on("htmx:beforeSend", "[data-part]", ({ dataset }, { detail }) => (detail.xhr.change = changes[dataset.part]));
on("htmx:afterRequest", "[data-part]", ({ dataset }, { detail }) => {
  if (!detail.successful) return editor.toggleAttribute("data-failed", true);
  editor.removeAttribute("data-failed");
  answered[dataset.part] = detail.xhr.change;
  if (dataset.part === "preview") showWhatIsInForce();
  if (dataset.part === "replay" && answered.replay === changes.replay) update("effects");
  showWhatIsStale();
});
on("htmx:oobBeforeSwap", ".replayed", (part) => part.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot)));
editor.addEventListener("refresh", () => refresh());
document.addEventListener("DOMContentLoaded", () => {
  showWhatIsInForce();
  resting ??= setTimeout(() => update("replay"));
});

const edited = () => editor.toggleAttribute("data-unsaved", Boolean(editor.querySelector(".when-unsaved")));

function keepInStep(input) {
  if (input.dataset.for) {
    const typed = document.getElementById(input.dataset.for);
    typed.value = input.value;
    typed.removeAttribute("aria-invalid");
  } else if (input.id) {
    const slider = editor.querySelector(`[data-for="${input.id}"]`);
    if (slider) slider.value = input.value || slider.max;
  }
}

function showSlotRows() {
  while (slots.children.length > slotCount.value) slots.lastElementChild.remove();
  while (slots.children.length < slotCount.value) {
    const row = document.getElementById("empty-slot").innerHTML.replaceAll("__prefix__", slots.children.length);
    slots.insertAdjacentHTML("beforeend", row);
  }
}

editor.addEventListener("input", ({ target }) => {
  if (target.id === "slot-options") return;
  if (target === slotCount) return showSlotRows();
  keepInStep(target);
  if (target.name === "sample") fields.step.value = "";
  if (["sample", "view", "step", "ungrouped"].includes(target.name)) fields.page.value = 1;
  if (target.closest("#controls")) edited();
  target.removeAttribute("aria-invalid");
  target.closest(".control")?.querySelector(".reason").replaceChildren();
  document.getElementById("preview-spent").replaceChildren();
  refresh({ whole: !SHOWN.includes(target.name) });
});

function type(field, value) {
  field[field.type === "checkbox" ? "checked" : "value"] = value ?? "";
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

// The button is about to be replaced, so the focus goes to what it changed.
on("click", "[data-type]", (button) => {
  for (const [name, value] of Object.entries(JSON.parse(button.dataset.type))) {
    type(fields[name], value);
    fields[name].closest("details")?.setAttribute("open", "");
    fields[name].focus();
  }
});

// A chart's points, and the cells of its table, lead to #step-12.
window.addEventListener("hashchange", () => {
  const step = /^#step-(\d+)$/.exec(location.hash)?.[1];
  if (!step) return;
  history.replaceState(null, "", location.pathname + location.search);
  type(fields.step, step);
  requestCard.open = true;
  fields.step.focus({ preventScroll: true });
  document.getElementById("preview-sends").scrollIntoView({ block: "nearest" });
});
// The arrow keys start from the step that is shown, not from 1.
on("keydown", "#id_step", (step, { key }) => key.startsWith("Arrow") && (step.value ||= step.placeholder));

on("click", "[data-page]", (button) => {
  type(fields.page, button.dataset.page);
  requestCard.scrollIntoView();
});

on("click", "[data-add-slot]", () => {
  type(slotCount, slots.children.length + 1);
  slots.lastElementChild.querySelector("input").focus();
});

// The system slot's row has no field to compress or remove it.
editor.addEventListener("defaults", ({ detail }) => {
  for (const [name, value] of Object.entries(detail.inputs)) if (fields[name]) type(fields[name], value);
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
