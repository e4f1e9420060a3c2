"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const command of all("pre.command")) {
  const button = Object.assign(document.createElement("button"), { className: "copy", title: "Copy" });
  button.setAttribute("aria-label", "Copy the command");
  button.onclick = async () => {
    getSelection().selectAllChildren(command);
    await navigator.clipboard?.writeText(command.textContent);
  };
  command.prepend(button);
}

const table = document.getElementById("models");
if (table) {
  const filter = document.getElementById("filter");
  const models = [...table.tBodies];
  const tiles = all(".tile");
  const flip = (element, attribute) => {
    const on = element.getAttribute(attribute) !== "true";
    element.setAttribute(attribute, on);
    return on;
  };

  const applyFilter = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    const statuses = all('.tile[aria-pressed="true"]').map((tile) => tile.dataset.status);
    for (const model of models) {
      const text = model.dataset.words.toLowerCase();
      const wanted = !statuses.length || statuses.includes(model.dataset.status);
      model.hidden = !(wanted && words.every((word) => text.includes(word)));
    }
    const shown = models.filter((model) => !model.hidden).length;
    document.getElementById("shown").textContent = shown < models.length ? `${shown} of ${models.length}` : "";
  };
  filter.oninput = applyFilter;
  for (const tile of tiles) {
    tile.onclick = () => {
      flip(tile, "aria-pressed");
      applyFilter();
    };
  }
  for (const rule of all("[data-rule]")) {
    rule.onclick = () => {
      filter.value = rule.dataset.rule;
      applyFilter();
      filter.focus();
    };
  }

  for (const { rows } of models) {
    rows[0].onclick = () => (rows[1].hidden = !flip(rows[0].querySelector("button"), "aria-expanded"));
  }

  const collator = new Intl.Collator("en", { numeric: true });
  const headings = [...table.tHead.rows[0].cells];
  for (const heading of headings) {
    heading.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const cell = (model) => model.rows[0].cells[heading.cellIndex];
      const compare = (a, b) =>
        a.dataset.order ? a.dataset.order - b.dataset.order : collator.compare(a.textContent, b.textContent);
      table.append(...[...models].sort((a, b) => sign * compare(cell(a), cell(b))));
    };
  }
}
