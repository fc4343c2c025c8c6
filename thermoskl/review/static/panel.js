// The side panel: a spot's curve, the chosen finding, the list, and the report's own words.

import { element } from "./sheet.js";

export const $ = (id) => document.getElementById(id);
const [WIDTH, HEIGHT] = [310, 96]; // of a chart's plot

function svg(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

/** Draw a spot's chart, whose places are in per cent of the plot. */
export function showCurve({ chart, quantity, reference, clock }) {
  $("curve").hidden = !chart;
  if (!chart) return;
  const paths = [
    ...chart.bands.map((d) => svg("path", { d, class: "band" })),
    ...chart.y_ticks.map(([at]) => svg("path", { d: `M0 ${at}H100` })),
    ...chart.paths.map((d, index) => svg("path", { d, class: index ? "other" : "own" })).reverse(),
  ];
  const text = (x, y, anchor, words) => svg("text", { x, y, "text-anchor": anchor }, words);
  $("curve").replaceChildren(
    element("figcaption", {}, element("span", {}, quantity), element("span", { className: "own" }, "Here"), element("span", { className: "other" }, reference)),
    svg(
      "svg",
      { viewBox: `-32 -2 ${WIDTH + 42} ${HEIGHT + 28}`, role: "img", "aria-label": `${quantity}, here and of ${reference}` },
      svg("g", { transform: `scale(${WIDTH / 100} ${HEIGHT / 100})` }, ...paths),
      ...chart.y_ticks.map(([at, words]) => text(-4, (at * HEIGHT) / 100 + 3, "end", words)),
      ...chart.x_ticks.map(([at, words]) => text((at * WIDTH) / 100, HEIGHT + 11, "middle", words)),
      text(WIDTH / 2, HEIGHT + 23, "middle", clock),
    ),
  );
}

/** Give a menu its options, as pairs of a value and a label, and keep its choice if it can. */
export function offer(menu, options, fallback) {
  const key = JSON.stringify(options);
  if (menu.dataset.offered === key) return;
  const choice = options.some(([value]) => `${value}` === menu.value) ? menu.value : fallback;
  menu.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  menu.dataset.offered = key;
  menu.value = choice;
}

export function showScale(menu, scale) {
  const bar = menu.nextElementSibling;
  bar.style.setProperty("--ramp", scale ? `linear-gradient(to right, ${scale.ramp})` : "none");
  bar.replaceChildren(...(scale?.ends ?? []).map((end) => element("span", {}, end)));
}

/** Set a field, unless the user is still writing in it. */
export function fill(field, value) {
  if (!field.dataset.unsent && field.value.trim() !== value) field.value = value;
}

export function showCard(item, spot) {
  $("controls").hidden = !item;
  $("title").textContent = item?.title ?? spot?.title ?? "Click any spot";
  $("facts").textContent = item?.facts ?? spot?.facts ?? "Its curve appears here.";
  if (!item) return;
  const isDropped = item.state === "dropped";
  for (const control of $("controls").querySelectorAll("button, select")) {
    control.hidden = isDropped !== (control.id === "restore");
  }
  $("confirm").ariaPressed = item.isConfirmed;
  $("kind").value = item.kind;
  fill($("label"), item.name);
  fill($("note"), item.note);
}

export function listRow(item, onChoose) {
  const cells = [item.number, item.label, item.area, item.verdict].map((text) => element("span", {}, `${text}`));
  const button = element("button", { className: item.state, onclick: onChoose, tabIndex: -1 }, ...cells);
  if (item.color) button.style.setProperty("--color", item.color);
  return element("li", {}, button);
}
