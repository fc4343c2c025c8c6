document.documentElement.classList.add("has-script");

for (const mark of document.querySelectorAll("a.mark")) {
  const evidence = document.querySelector(`${mark.hash} ~ .close-up details`);
  mark.addEventListener("click", () => evidence?.setAttribute("open", ""));
}

// A browser would end a line after the hyphens of an option.
const command = document.querySelector("pre");
const word = (text) => Object.assign(document.createElement("span"), { textContent: text });
command.replaceChildren(...command.textContent.split(/( +)/).map((s) => (s.trim() ? word(s) : s)));

// In print the table is in the order of its numbers, and the evidence follows it.
const printed = document.querySelector("#printed-evidence");
const tables = [...document.querySelectorAll(".regions")].map((table) => [table, [...table.tBodies]]);
const number = (row) => parseInt(row.textContent);
let moved = [];
addEventListener("beforeprint", () => {
  if (moved.length) return;
  for (const [table, rows] of tables) table.append(...[...rows].sort((a, b) => number(a) - number(b)));
  const chosen = document.querySelector(".print-all:checked") ? "details" : "details[open]";
  moved = [...document.querySelectorAll(chosen)].map((each) => [each, each.parentNode, each.open]);
  moved.forEach(([details]) => printed.append(Object.assign(details, { open: true })));
  printed.hidden = !moved.length;
});
addEventListener("afterprint", () => {
  moved.splice(0).forEach(([details, cell, open]) => cell.append(Object.assign(details, { open })));
  for (const [table, rows] of tables) table.append(...rows);
  printed.hidden = true;
});

for (const figure of document.querySelectorAll(".thermograms")) {
  const slider = figure.querySelector(".frame");
  const frames = figure.querySelectorAll(".stage > div");
  slider.addEventListener("input", () => {
    frames.forEach((frame, index) => (frame.hidden = index !== slider.valueAsNumber));
    const { time, low, high, at } = frames[slider.valueAsNumber].dataset;
    figure.querySelector("output").textContent = time;
    figure.querySelector(".low").textContent = low;
    figure.querySelector(".high").textContent = high;
    figure.querySelector(".cursor").style.left = `${at}%`;
    slider.setAttribute("aria-valuetext", time);
  });
}
