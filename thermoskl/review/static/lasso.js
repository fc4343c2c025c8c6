// Drawing an outline: by dragging round it, or corner by corner.

import { SLIP, fromLeaflet, tag, toLeaflet } from "./sheet.js";

export class Lasso {
  constructor(sheet, onClose) {
    const { map, container } = sheet;
    Object.assign(this, { sheet, map, onClose, corners: [], isOn: false });
    this.line = L.polygon([], { className: "sketch", interactive: false }).addTo(map);
    this.start = L.layerGroup().addTo(map);
    container.addEventListener("pointerdown", (event) => this.#press(event));
    container.addEventListener("pointermove", (event) => this.#move(event));
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => this.#release());
    // The browser ends a stroke with a click, which is no corner.
    container.addEventListener("click", (event) => this.hasDragged && event.stopImmediatePropagation(), true);
  }

  switch(isOn) {
    this.isOn = isOn;
    this.map.dragging[isOn ? "disable" : "enable"]();
    this.#draw([]);
  }

  /** Add a corner. One on the first corner closes the outline. */
  add(place) {
    const isBack = this.corners.length > 2 && this.sheet.isNear(place, this.corners[0]);
    isBack ? this.close() : this.#draw([...this.corners, place]);
  }

  takeBack() {
    this.#draw(this.corners.slice(0, -1));
  }

  close() {
    const corners = this.corners;
    if (corners.length < 3) return;
    this.#draw([]);
    this.onClose(corners);
  }

  #press(event) {
    // A second finger means a zoom, so it ends the stroke.
    if (this.stroke && !event.isPrimary) this.#draw(this.stroke.before);
    const isStroke = this.isOn && event.isPrimary && !event.button && !event.target.closest(".leaflet-control");
    this.hasDragged = false;
    this.stroke = isStroke ? { last: event, before: this.corners } : null;
  }

  #move(event) {
    if (!this.stroke) return;
    const { last } = this.stroke;
    if (Math.hypot(event.x - last.x, event.y - last.y) < (this.hasDragged ? SLIP / 2 : SLIP)) return;
    const places = (this.hasDragged ? [event] : [last, event]).map((each) => this.map.mouseEventToLatLng(each));
    this.hasDragged = true;
    this.stroke.last = event;
    this.#draw([...this.corners, ...places.map(fromLeaflet)]);
  }

  #release() {
    if (this.stroke && this.hasDragged && !this.stroke.before.length) this.close();
    this.stroke = null;
  }

  #draw(corners) {
    this.corners = corners;
    this.line.setLatLngs(corners.map(toLeaflet));
    this.start.clearLayers();
    if (corners.length) this.start.addLayer(tag(corners[0], "corner"));
  }
}
