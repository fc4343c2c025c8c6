// A map's sliders, and the curves of any spot on it.
const ZOOMS = [1, 2, 5, 10, 20];

for (const figure of document.querySelectorAll(".map")) {
  const find = (selector) => figure.querySelector(selector);
  const [view, stage, ruler, slider] = [".window", ".stage", ".ruler", ".zoom"].map(find);
  find(".opacity").addEventListener("input", ({ target }) => {
    find(".overlay").style.opacity = target.value / 100;
    find("output").textContent = `${target.value}%`;
  });

  const [length, unit] = ruler.textContent.split(" ");
  function zoomTo(zoom) {
    const x = (view.scrollLeft + view.clientWidth / 2) / stage.clientWidth;
    const y = (view.scrollTop + view.clientHeight / 2) / stage.clientHeight;
    view.style.setProperty("--zoom", zoom);
    view.classList.toggle("zoomed", zoom > 1);
    view.scrollTo(x * stage.clientWidth - view.clientWidth / 2, y * stage.clientHeight - view.clientHeight / 2);
    ruler.textContent = `${length / zoom} ${unit}`;
  }
  slider.addEventListener("input", () => zoomTo(ZOOMS[slider.value]));
  addEventListener("beforeprint", () => zoomTo(ZOOMS[(slider.value = 0)]));

  if (find(".spot-curves")) followSpot(stage, find(".spot"), find(".spot-curves"));
}

function followSpot(stage, ring, box) {
  const [width, height, pixelSize] = JSON.parse(box.dataset.map);
  const { step, shape, across, basis, noise } = JSON.parse(box.dataset.curves);
  const [contrastChart, riseChart] = box.querySelectorAll(".chart");
  let cells, spot = [width >> 1, height >> 1];

  // The cells hold the weights of the basis, for the rise and then for its excess, in half precision.
  function weight(index, x, y) {
    cells ??= atob(box.dataset.cells);
    const at = 2 * ((index * shape[1] + Math.floor(y / step)) * shape[2] + Math.floor(x / step));
    const bits = cells.charCodeAt(at) + 256 * cells.charCodeAt(at + 1);
    const [sign, power, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
    return power === 31 ? NaN : sign * (power ? 1 + fraction : 2 * fraction) * 2 ** (power - 15);
  }

  function show(...point) {
    const [x, y] = (spot = [width, height].map((size, n) => Math.max(0, Math.min(point[n], size - 1))));
    const curve = (first) => basis.map((row) => row.reduce((sum, b, n) => sum + b * weight(first + n, x, y), 0));
    const [rise, excess] = [curve(0), curve(shape[0] / 2)];
    const isKnown = Number.isFinite(rise[0] + excess[0]);
    const place = pixelSize ? [x + 0.5, height - y - 0.5].map((n) => Math.round(1000 * pixelSize * n)) : spot;
    const where = `x = ${place[0]}, y = ${place[1]} ${pixelSize ? "mm" : "px"}`;
    box.querySelector(".note").textContent = isKnown ? `The spot at ${where}.` : `Nothing was measured at ${where}.`;
    box.querySelector(".curves").hidden = !isKnown;
    ring.hidden = false;
    Object.assign(ring.style, { left: `${(100 * (x + 0.5)) / width}%`, top: `${(100 * (y + 0.5)) / height}%` });
    if (!isKnown) return;
    draw(contrastChart, across, excess, [], noise);
    draw(riseChart, across, rise, rise.map((value, n) => value - excess[n]), []);
  }

  stage.addEventListener("click", ({ target, clientX, clientY }) => {
    const edges = stage.getBoundingClientRect();
    show(Math.floor(((clientX - edges.x) / edges.width) * width), Math.floor(((clientY - edges.y) / edges.height) * height));
    if (!target.closest("a")) box.scrollIntoView({ block: "nearest" });
  });
  stage.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    show(...spot.map((at, n) => at + move[n] * step * (event.shiftKey ? 10 : 1)));
  });
}

function draw(chart, across, own, other, band) {
  const below = band.map((value) => -value);
  const all = [...own, ...other, ...band, ...below];
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const down = (value) => 95 - (90 * (value - low)) / (high - low || 1);
  const points = (values) => values.map((value, n) => `${across[n]},${down(value).toFixed(2)}`);
  const trace = (name, steps) => chart.querySelector(name).setAttribute("d", steps.length ? `M${steps.join(" ")}` : "");
  trace(".own", points(own));
  trace(".other", points(other));
  trace(".band", [...points(band), ...points(below).reverse()]);

  const rough = (high - low || 1) / 5;
  const gap = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const ticks = [0, 1, 2, 3, 4, 5].map((n) => (Math.ceil(low / gap) + n) * gap).filter((tick) => tick <= high);
  chart.querySelector(".rule").setAttribute("d", ticks.map((tick) => `M0 ${down(tick)}H100`).join(""));
  chart.querySelectorAll(".y").forEach((text) => text.remove());
  for (const tick of ticks) {
    const text = { className: "y", textContent: +tick.toPrecision(6), style: `top: ${down(tick)}%` };
    chart.append(Object.assign(document.createElement("span"), text));
  }
}
