// A picture to zoom and to click on, by mouse, finger or keyboard. Places are [x, y] in pixels.

export const SLIP = 8; // screen pixels by which a click may miss
const PIXELS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 1, "=": 1, "-": -1 };

// With 3-D transforms each number is a layer of its own, and hundreds of layers slow every frame.
L.Browser.ie3d = true;

export const toLeaflet = ([x, y]) => L.latLng(y, x);
export const fromLeaflet = ({ lng, lat }) => [+lng.toFixed(2), +lat.toFixed(2)];

/** Make an element. Strings among its children stay text, whatever they hold. */
export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

/** Make a marker whose look comes from its CSS classes. */
export function tag(place, classes, text = "", options = {}) {
  const icon = L.divIcon({ className: `tag ${classes}`, html: element("span", {}, text), iconSize: [0, 0] });
  return L.marker(toLeaflet(place), { icon, interactive: false, keyboard: false, ...options });
}

export class Sheet {
  constructor(container, onClick) {
    this.container = container;
    this.map = L.map(container, {
      crs: PIXELS, minZoom: -6, maxZoom: 6, zoomSnap: 0, zoomAnimation: false,
      keyboard: false, doubleClickZoom: false, boxZoom: false, attributionControl: false,
    }).setView([0, 0], 0);
    this.pictures = [];
    this.map.on("click", (event) => onClick(fromLeaflet(event.latlng)));
    container.tabIndex = 0;
    container.addEventListener("pointerdown", () => container.classList.remove("keyed"));
    container.addEventListener("keydown", (event) => event.target === container && this.#press(event, onClick));
    new ResizeObserver(() => this.map.invalidateSize({ animate: false })).observe(container);
  }

  // Leaflet's own keys move in long, animated steps, which are too coarse to aim with.
  #press(event, onClick) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const step = event.shiftKey ? 48 : 4;
    if (event.key in ARROWS) this.map.panBy(ARROWS[event.key].map((way) => way * step), { animate: false });
    else if (event.key in ZOOMS) this.map.setZoom(this.map.getZoom() + ZOOMS[event.key] / 2);
    else if (event.key === " ") onClick(fromLeaflet(this.map.getCenter()));
    else return;
    this.container.classList.add("keyed");
    event.preventDefault();
  }

  /** Show pictures of one size, the first lowest. A new size is shown whole. */
  show(urls, width, height) {
    const bounds = L.latLngBounds([-0.5, -0.5], [height - 0.5, width - 0.5]);
    urls.forEach((url, index) => {
      const picture = (this.pictures[index] ??= L.imageOverlay(url, bounds, { pane: "tilePane" }).addTo(this.map));
      if (picture.getElement().getAttribute("src") !== url) picture.setUrl(url);
      if (!picture.getBounds().equals(bounds)) picture.setBounds(bounds);
    });
    const isNew = !this.bounds?.equals(bounds);
    this.bounds = bounds;
    if (isNew) this.showWhole();
  }

  showWhole() {
    this.map.invalidateSize({ animate: false });
    if (this.bounds) this.map.fitBounds(this.bounds, { animate: false, padding: [10, 20] });
  }

  /** Whether two places are so close on the screen that a click on one means the other. */
  isNear(...places) {
    const [first, second] = places.map((place) => this.map.project(toLeaflet(place)));
    return first.distanceTo(second) < SLIP;
  }

  holds(place) {
    return this.bounds?.contains(toLeaflet(place));
  }
}
