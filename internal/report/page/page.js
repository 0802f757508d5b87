"use strict";
const all = (selector) => Array.from(document.querySelectorAll(selector));
const nodes = all(".node");
const find = document.getElementById("find");
let filter = null;

function choose(node) {
  for (const other of all(".node[aria-pressed]")) other.removeAttribute("aria-pressed");
  node.setAttribute("aria-pressed", "true");
  document.getElementById("chosen").textContent = node.firstChild.textContent;
  document.getElementById("chosen-wave").textContent = node.dataset.wave === "0" ? "" : "wave " + node.dataset.wave;
  const shown = document.getElementById("case-" + node.dataset.case);
  for (const panel of all(".case")) panel.hidden = panel !== shown;
  for (const panel of all(".diffs")) panel.hidden = panel.dataset.pool !== shown.dataset.pool;
}

function passes(node) {
  if (!node.firstChild.textContent.includes(find.value.trim())) return false;
  if (filter === null) return true;
  if (filter.dataset.action) return node.classList.contains(filter.dataset.action);
  const wave = Number(node.dataset.wave);
  return wave >= Number(filter.dataset.first) && wave <= Number(filter.dataset.last);
}

function fade() {
  for (const node of nodes) node.classList.toggle("faded", !passes(node));
  const first = nodes.find(passes);
  if (first && (filter !== null || find.value)) choose(first);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button === null) return;
  if (button.classList.contains("node")) return choose(button);
  if (filter !== null) filter.setAttribute("aria-pressed", "false");
  filter = filter === button ? null : button;
  if (filter !== null) filter.setAttribute("aria-pressed", "true");
  fade();
});
find.addEventListener("input", fade);

const worst = ["blocked", "reboot", "drain", "live", "unchanged"].map((action) => document.querySelector(".node." + action)).find(Boolean);
if (worst) choose(worst);
