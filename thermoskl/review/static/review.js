// The page shows what the server says, and sends it each edit at once. It computes nothing.

import { Lasso } from "./lasso.js";
import { $, fill, listRow, offer, showCard, showCurve, showScale } from "./panel.js";
import { Sheet, element, fromLeaflet, tag, toLeaflet } from "./sheet.js";

const HOW = "Drag round it, or click its corners and press Enter.";
const HINTS = {
  look: "Click any spot for its curve. Drag to move, and scroll or pinch to zoom.",
  add: `Draw a new finding. ${HOW}`,
  extend: `Draw what the finding should gain. ${HOW}`,
  trim: `Draw what the finding should lose. ${HOW}`,
  replace: `Draw the finding anew. ${HOW}`,
  defective: "Click where a tap sounded hollow. A click on a mark removes it.",
  sound: "Click where a tap sounded solid. A click on a mark removes it.",
  align: "Click a detail in the map, then the same detail in the photograph. Four pairs align it, and can be dragged.",
};
const RESHAPING = ["extend", "trim", "replace"];
const AFTER_EDITS = ["undo", "redo", "save", "finish"];
const STOPPED = "The review has stopped, so this last step may be lost. All earlier edits are kept. Run thermoskl review again to go on.";
const PAUSE = 500; // milliseconds without a keystroke, after which text is sent
const MAX_UPLOAD = 2 ** 28; // bytes, beyond which the server hangs up
const TAG_ROOM = [34, 22]; // screen pixels

let state, tool, chosen, spot; // the server's last answer, and the user's choices
let half = {}; // of a pair of points
let unsent; // text that is still being written
const waiting = new Set(); // the edits that are not yet answered
let nLooks = 0;
const drawn = new Map(); // by number: each item's outline, tag and row

const sheet = new Sheet($("map"), clickMap);
const photo = new Sheet($("photo"), (place) => photo.holds(place) && pair({ photo: place }));
const lasso = new Lasso(sheet, closeOutline);
const [marks, photoMarks] = [sheet, photo].map(({ map }) => L.layerGroup().addTo(map));
const onPhoto = L.polygon([], { className: "outline", interactive: false }).addTo(photo.map);
const part = () => state.parts[$("part").value];
const item = () => drawn.get(chosen)?.item;
const editChosen = (action, values) => edit(action, { ...item().address, ...values });

// Talking to the server

async function ask(address, options) {
  try {
    const answer = await (await fetch(address, options)).json();
    if (!answer.error) return answer;
    complain(answer.error);
  } catch {
    complain(STOPPED);
  }
}

function complain(text) {
  Object.assign($("trouble"), { textContent: text, hidden: !text });
}

async function post(address, options) {
  complain("");
  const send = () => ask(address, { method: "POST", ...options });
  // An edit goes at once, in case the tab closes. What acts on earlier edits must not overtake them.
  const request = AFTER_EDITS.includes(address) ? Promise.all(waiting).then(send) : send();
  waiting.add(request);
  showStatus();
  const answer = await request;
  waiting.delete(request);
  if (answer?.revision >= state.revision) state = answer;
  show();
  return answer;
}

function edit(action, values = {}) {
  sendText();
  const body = JSON.stringify(values);
  // Such a request outlives its tab, but browsers allow it only 64 kB.
  return post(action, { body, keepalive: body.length < 15000 });
}

function write(field, action, values) {
  if (unsent?.field !== field) sendText();
  clearTimeout(unsent?.timer);
  field.dataset.unsent = "yes";
  unsent = { field, action, values, timer: setTimeout(sendText, PAUSE) };
}

async function sendText() {
  if (!unsent) return;
  const { field, action, values, timer } = unsent;
  const text = field.value;
  clearTimeout(timer);
  unsent = null;
  if ((await edit(action, values)) && field.value === text) delete field.dataset.unsent;
}

// What the user does

function clickMap(place) {
  if (lasso.isOn) lasso.add(place);
  else if (!sheet.holds(place)) return;
  else if (tool === "look") look(place);
  else if (tool === "align") pair({ map: place });
  else tap(place);
}

function tap(place) {
  const mark = part().taps.find((each) => sheet.isNear(each.place, place));
  mark ? edit("remove_tap", { mark: mark.number }) : edit("tap", { [tool]: [place] });
}

async function look(place, number) {
  const mine = ++nLooks;
  if (number) choose(number);
  const answer = await ask(`spot?part=${$("part").value}&x=${place[0]}&y=${place[1]}`);
  if (!answer || mine !== nLooks) return;
  spot = { ...answer, place };
  showCurve(spot);
  choose(number ?? spot.number);
}

function choose(number) {
  if (number !== chosen) {
    sendText();
    for (const field of [$("label"), $("note")]) delete field.dataset.unsent;
    if (RESHAPING.includes(tool)) use("look");
  }
  chosen = number;
  openTab("findings");
  showChoice();
}

function visit(number) {
  const { item, outline, row } = drawn.get(number);
  const bounds = outline.getBounds();
  if (!sheet.map.getBounds().contains(bounds) || sheet.map.getBoundsZoom(bounds) > sheet.map.getZoom() + 4.5) {
    sheet.map.fitBounds(bounds.pad(2), { animate: false, maxZoom: 3 });
  }
  $("list").scrollTop = Math.min(Math.max($("list").scrollTop, row.offsetTop + row.offsetHeight - $("list").clientHeight), row.offsetTop);
  look(item.centre, number);
}

function step(way) {
  const numbers = part().items.map((each) => each.number).filter((n) => n === chosen || !drawn.get(n).row.hidden);
  const index = numbers.indexOf(chosen);
  if (numbers.length) visit(numbers.at(index < 0 ? Math.min(way, 0) : (index + way) % numbers.length));
}

async function closeOutline(outline) {
  if (tool !== "add") return editChosen("redraw", { outline, mode: tool });
  if (!(await edit("add", { outline }))) return;
  const added = part().items.at(-1);
  use("look");
  look(added.centre, added.number);
}

function pair(point) {
  if (!part().photo) return complain("Choose a photograph first.");
  half = { ...half, ...point };
  if (!(half.map && half.photo)) return showMarks();
  const pairs = [...part().photo.pairs, [...half.map, ...half.photo]];
  half = {};
  align(pairs);
}

/** Align by pairs of points, or by the paint if they are null. */
function align(pairs) {
  Object.assign(part().photo, { pairs: pairs ?? [], verdict: "" });
  showMarks();
  edit("align", { part: +$("part").value, pairs });
}

function takeBack() {
  if (lasso.isOn) lasso.takeBack();
  else if (half.map || half.photo) half = {};
  else if (part().photo?.pairs.length) align(part().photo.pairs.slice(0, -1));
  showMarks();
}

function use(name) {
  const isResized = (name === "align") !== (tool === "align");
  [tool, half, document.body.dataset.using] = [name, {}, name];
  lasso.switch(["add", ...RESHAPING].includes(name));
  document.body.classList.toggle("drawing", lasso.isOn);
  document.body.classList.toggle("aligning", name === "align");
  for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === name;
  if (isResized) {
    // Points are picked in what the thermal camera saw, and never in the photograph twice.
    $("under").value = ground();
    showPictures();
    showOnPhoto();
    [sheet, photo].forEach((each) => each.showWhole());
  }
  if (name !== "look") {
    $("tools").scrollIntoView({ block: "nearest" });
    $("map").focus({ preventScroll: true });
  }
  showMarks();
}

function openTab(name) {
  for (const button of document.querySelectorAll("[data-tab]")) {
    button.ariaPressed = button.dataset.tab === name;
    $(button.dataset.tab).hidden = button.dataset.tab !== name;
  }
}

function press(event) {
  const isCommand = event.ctrlKey || event.metaKey;
  const name = (isCommand ? "Control+" : "") + (event.key.length === 1 ? event.key.toLowerCase() : event.key);
  const key = name === "Control+z" && event.shiftKey ? "Control+y" : name;
  const isWriting = event.target.matches("textarea, input:not([type]), select");
  const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  if (key === "Escape") isWriting ? $("map").focus() : use("look");
  else if (event.altKey || (isCommand && event.shiftKey && key === name) || (isWriting && key !== "Control+s")) return;
  else if (key === "Enter" && event.target === $("map")) lasso.close();
  else if (key === "f") showPictures(($("fade").value = $("fade").value < 50 ? 100 : 0));
  else if (key === "k" || key === "w") $(key === "k" ? "kind" : "note").focus();
  else if (key === "m") $(tool === "align" && event.target === $("map") ? "photo" : "map").focus();
  // A key that is held down would undo, or confirm and withdraw, many times over.
  else if (control?.offsetParent) event.repeat || control.click();
  else return;
  event.preventDefault();
}

// Showing the server's answer

function show() {
  document.title = `Review of ${state.name}`;
  document.body.classList.toggle("defects", state.hasDefects);
  $("name").textContent = state.name;
  $("headline").textContent = $("headline").title = state.headline;
  $("findings-tab").textContent = state.hasDefects ? "Findings" : "Panes";
  offer($("part"), state.parts.map(({ name }, index) => [index, name]), 0);
  offer($("kind"), state.kinds, "");
  $("part").hidden = state.parts.length < 2;
  $("undo").title = `Undo (Ctrl Z): ${state.edits.at(-1) ?? "nothing"}`;
  $("redo").title = `Redo (Ctrl Y): ${state.undone[0] ?? "nothing"}`;
  $("history").replaceChildren(...state.edits.map((text) => element("li", {}, text)).reverse());
  for (const field of $("report").elements) fill(field, state.details[field.name] ?? "");
  showStatus();
  showPictures();
  showItems();
  showChoice();
  showOnPhoto();
}

function showStatus() {
  const kept = state.isSaved ? "The report is up to date" : "Edits kept. Save to update the report";
  $("status").textContent = waiting.size ? "Working…" : kept;
  document.body.ariaBusy = waiting.size > 0;
  $("undo").disabled = !(state.edits.length || waiting.size);
  $("redo").disabled = !state.undone.length;
}

/** The picture that best lies under the map. */
function ground() {
  return tool !== "align" && part().pictures.some(({ title }) => title === "Photograph") ? "Photograph" : "Surface";
}

async function showOnPhoto() {
  if (tool !== "align") return;
  const answer = await ask(`on_photo?part=${$("part").value}`);
  onPhoto.setLatLngs(answer?.rings.map((ring) => ring.map(toLeaflet)) ?? []);
}

function showRuler() {
  const [perPixel, unit] = state.pixelSize ? [1000 * state.pixelSize, "mm"] : [1, "px"];
  const most = (100 * perPixel) / 2 ** sheet.map.getZoom();
  const decade = 10 ** Math.floor(Math.log10(most));
  const length = decade * [5, 2, 1].find((step) => step * decade <= most);
  $("ruler").textContent = `${+length.toPrecision(1)} ${unit}`;
  $("ruler").style.width = `${(100 * length) / most}px`;
}

function showPictures() {
  const { pictures, width, height, photo: picture } = part();
  const titles = pictures.map(({ title }) => title);
  offer($("over"), titles.map((title) => [title, title]), titles[0]);
  offer($("under"), titles.map((title) => [title, title]), ground());
  const menus = [$("under"), $("over")];
  const shown = menus.map((menu) => pictures[menu.selectedIndex]);
  menus.forEach((menu, index) => showScale(menu, shown[index].scale));
  sheet.show(shown.map(({ url }) => url), width, height);
  sheet.pictures[1].setOpacity($("fade").value / 100);
  if (picture) photo.show([picture.url], picture.width, picture.height);
  photo.pictures[0]?.setOpacity(picture ? 1 : 0);
}

function showItems() {
  const { items } = part();
  const keys = new Map(items.map((each) => [each.number, JSON.stringify(each)]));
  for (const [number, { key, halo, outline, label, row }] of drawn) {
    if (keys.get(number) === key) continue;
    [halo, outline, label, row].forEach((each) => each.remove());
    drawn.delete(number);
  }
  let next = null;
  for (const each of [...items].reverse()) {
    if (!drawn.has(each.number)) {
      const rings = JSON.parse(each.rings).map((ring) => ring.map(toLeaflet));
      const [halo, outline] = ["halo", "outline"].map((name) => L.polygon(rings, { className: `${name} ${each.state}`, interactive: false }));
      const label = tag(each.anchor, `number ${each.state}`, each.tag, { interactive: true }).on("click", () => look(each.centre, each.number));
      const row = $("list").insertBefore(listRow(each, () => visit(each.number)), next);
      [halo, outline, label].forEach((layer) => layer.addTo(sheet.map));
      drawn.set(each.number, { item: each, key: keys.get(each.number), halo, outline, label, row });
    }
    next = drawn.get(each.number).row;
    const isOpen = !["checked", "dropped"].includes(each.state);
    next.hidden = { open: !isOpen, doubtful: each.state !== "doubtful" }[$("filter").value] ?? false;
  }
  const nChecked = items.filter((each) => ["checked", "dropped"].includes(each.state)).length;
  Object.assign($("progress"), { max: items.length || 1, value: nChecked });
  $("tally").textContent = `${nChecked} of ${items.length} checked`;
  thinTags();
}

/** Hide the numbers that would cover others, until the map is zoomed in. */
function thinTags() {
  const placed = [];
  for (const { label } of [...drawn.values()].sort((a, b) => b.item.size - a.item.size)) {
    const { x, y } = sheet.map.project(label.getLatLng());
    const isCrowded = placed.some((at) => Math.abs(at.x - x) < TAG_ROOM[0] && Math.abs(at.y - y) < TAG_ROOM[1]);
    label.getElement().classList.toggle("crowded", isCrowded);
    if (!isCrowded) placed.push({ x, y });
  }
}

function showChoice() {
  for (const [number, { outline, label, row }] of drawn) {
    for (const each of [outline.getElement(), label.getElement(), row.firstChild]) each.classList.toggle("chosen", number === chosen);
  }
  showCard(item(), spot);
  if (RESHAPING.includes(tool) && (item()?.state ?? "dropped") === "dropped") use("look");
  showMarks();
}

function showMarks() {
  [marks, photoMarks].forEach((group) => group.clearLayers());
  for (const { place, classes, number } of part().taps) marks.addLayer(tag(place, classes)).addLayer(tag(place, "mark", `M${number}`));
  if (spot && tool === "look") marks.addLayer(tag(spot.place, "spot"));
  const picture = part().photo;
  $("by-paint").disabled = !picture;
  $("hint").textContent = HINTS[tool];
  if (["defective", "sound"].includes(tool)) $("hint").append(" ", element("b", {}, part().taps.at(-1)?.verdict ?? ""));
  if (tool !== "align") return;
  if (!picture || picture.verdict) $("hint").textContent = picture?.verdict ?? "Choose a photograph of the object.";
  const pairs = picture?.pairs ?? [];
  [[marks, half.map, 0], [photoMarks, half.photo, 2]].forEach(([group, first, column]) => {
    if (first) group.addLayer(tag(first, "pair", `${pairs.length + 1}`));
    pairs.forEach((row, index) => {
      const mark = tag(row.slice(column), "pair", `${index + 1}`, { interactive: true, draggable: true });
      const move = () => align(pairs.with(index, row.toSpliced(column, 2, ...fromLeaflet(mark.getLatLng()))));
      group.addLayer(mark.on("dragend", move));
    });
  });
}

// Wiring

const clicks = {
  undo: () => edit("undo"),
  redo: () => edit("redo"),
  save: () => edit("save"),
  confirm: () => editChosen("confirm", { confirmed: !item().isConfirmed }),
  drop: () => editChosen("drop"),
  restore: () => editChosen("restore"),
  previous: () => step(-1),
  next: () => step(1),
  whole: () => [sheet, photo].forEach((each) => each.showWhole()),
  choose: () => $("file").click(),
  trouble: () => complain(""),
  "close-outline": () => lasso.close(),
  "step-back": takeBack,
  "by-paint": () => align(null),
  async finish() {
    use("look");
    if (!(await edit("finish"))) return;
    $("status").textContent = "Saved. The review has ended, and you can close this tab";
    document.querySelector("main").inert = true;
    for (const button of document.querySelectorAll("header button")) button.disabled = true;
  },
};

function listen() {
  for (const [id, action] of Object.entries(clicks)) $(id).onclick = action;
  for (const button of document.querySelectorAll("[data-tool]")) button.onclick = () => use(button.dataset.tool);
  for (const button of document.querySelectorAll("[data-tab]")) button.onclick = () => openTab(button.dataset.tab);
  for (const control of document.querySelectorAll("[data-key]")) control.title ||= `Key: ${control.dataset.key.replace("Control+", "Ctrl ").toUpperCase()}`;
  for (const id of ["under", "over", "fade"]) $(id).oninput = showPictures;
  $("outlines").onchange = ({ target }) => $("stage").classList.toggle("bare", !target.checked);
  $("filter").onchange = showItems;
  $("kind").onchange = ({ target: { value } }) => (state.hasDefects ? editChosen("set_kind", { kind: value }) : editChosen("set_type", { type: +value }));
  $("label").oninput = ({ target }) => write(target, "annotate", { ...item().address, name: target.value });
  $("note").oninput = ({ target }) => write(target, "annotate", { ...item().address, note: target.value });
  $("report").oninput = ({ target }) => write(target, "set_details", { [target.name]: target.value });
  $("part").onchange = () => {
    [spot, half] = [null, {}];
    showCurve({});
    choose(null);
    show();
  };
  $("file").onchange = ({ target }) => {
    const [file] = target.files;
    if (file?.size > MAX_UPLOAD) complain(`${file.name} is over 256 MB. Reduce it.`);
    else if (file) post(`photo?part=${$("part").value}&name=${encodeURIComponent(file.name)}`, { body: file });
    target.value = "";
  };
  sheet.map.on("zoomend", thinTags).on("zoomend", showRuler);
  addEventListener("keydown", press);
  // A menu that kept the keys after a choice by mouse would take the next letter for another choice.
  for (const menu of document.querySelectorAll("select")) {
    menu.onpointerdown = menu.onkeydown = ({ type }) => (menu.dataset.by = type);
    menu.addEventListener("change", () => menu.dataset.by === "pointerdown" && $("map").focus({ preventScroll: true }));
  }
  for (const event of ["focusout", "pagehide", "visibilitychange"]) addEventListener(event, sendText);
}

if ((state = await ask("state"))) {
  listen();
  show();
  use("look");
  openTab("findings");
  $("map").focus({ preventScroll: true });
}
