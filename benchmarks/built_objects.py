"""Random objects whose heat patterns spread, emerge from below or travel, and so mimic motion."""

import numpy as np
from scipy import ndimage

import thermoskl as tk

SHAPE, N_COLD, N_FRAMES = (112, 128), 4, 60
ROW, COL = np.indices(SHAPE) - (np.reshape(SHAPE, (2, 1, 1)) - 1) / 2


def axes(rng):
    """Return the pixels' coordinates on axes that are upright, askew or at any angle."""
    angle = rng.choice([0, np.pi / 2, rng.normal(0, 0.1), rng.uniform(0, np.pi)])
    turned = (COL + 1j * ROW) * np.exp(1j * angle)
    return turned.real + rng.uniform(-12, 12), turned.imag + rng.uniform(-12, 12)


def gaps(rng, count, depth, radii=(4, 12)):
    for _ in range(count):
        distance = np.hypot(ROW - rng.uniform(-28, 28), COL - rng.uniform(-36, 36))
        yield tk.Inclusion(distance < rng.uniform(*radii), depth * rng.uniform(0.5, 1), depth / 8)


def ribs(rng):
    x, pitch = axes(rng)[0], rng.uniform(28, 70)
    material, skin = rng.choice(["cfrp", "gfrp"]), rng.uniform(0.001, 0.002)
    rib = tk.Inclusion(x % pitch < rng.uniform(0.15, 0.45) * pitch, skin, 0.003, material)
    layers = [tk.Layer(material, skin), tk.Layer("air", 0.003)]
    return 0.001, layers, [rib, *gaps(rng, rng.integers(3), 0.8 * skin)], rng.uniform(15, 80)


def honeycomb(rng):
    (x, y), size = axes(rng), rng.uniform(6, 14)
    turns = np.exp(2j * np.pi * np.arange(3) / 3)
    waves = sum(np.cos(7.26 / size * ((x + 1j * y) * turn).real) for turn in turns)
    walls = tk.Inclusion(waves < -0.9, 0.0008, 0.006, rng.choice(["aramid paper", "cfrp"]))
    layers = [tk.Layer("cfrp", 0.0008), tk.Layer("air", 0.006)]
    return 0.0008, layers, [walls, *gaps(rng, rng.integers(3), 0.0006)], rng.uniform(5, 40)


def bricks(rng):
    (x, y), course = axes(rng), rng.uniform(16, 30)
    is_brick = (y % course > 4) & ((x + y // course * 1.5 * course) % (3 * course) > 4)
    blocks = tk.Inclusion(is_brick, 0.008, 0.04, rng.choice(["brick", "sandstone"]))
    parts = [blocks, *gaps(rng, rng.integers(3), 0.007)]
    return 0.003, [tk.Layer("lime plaster", 0.05)], parts, rng.uniform(300, 1200)


def stretcher_bars(rng):
    x, y = axes(rng)
    is_bar = (np.abs(x) > rng.uniform(22, 40)) | (np.abs(y) > rng.uniform(18, 34))
    is_bar |= np.abs(x) < rng.choice([0, 6])
    bars = tk.Inclusion(is_bar, 0.001, 0.01, "softwood")
    layers = [tk.Layer("canvas", 0.001), tk.Layer("air", 0.01)]
    return 0.002, layers, [bars, *gaps(rng, rng.integers(2), 0.0007)], rng.uniform(20, 120)


def cut_plate(rng):
    """A plate that is smaller than the view, and cools from its edges for a long time."""
    x, y = axes(rng)
    is_outside = (np.abs(x) > rng.uniform(20, 42)) | (np.abs(y) > rng.uniform(18, 36))
    around = tk.Inclusion(is_outside, 0, 0.002)
    return 0.001, [tk.Layer("cfrp", 0.002)], [around], rng.uniform(100, 300)


def large_defect(rng):
    parts = list(gaps(rng, 1, 0.0015, (15, 40)))
    return 0.001, [tk.Layer("cfrp", 0.004)], parts, rng.uniform(15, 200)


def impact(rng):
    """A ribbed skin with a staircase of delaminations, whose outline turns as it emerges."""
    pixel_size, layers, (rib, *_), duration = ribs(rng)
    z = COL - rng.uniform(-30, 30) + 1j * (ROW - rng.uniform(-22, 22))
    size, turn, steps = rng.uniform(5, 14), rng.choice([-1, 1]) * rng.uniform(0.3, 0.8), []
    for n in range(4):
        lobe = z * np.exp(1j * turn * n) / (size * (1 + 0.2 * n))
        depth = layers[0].thickness * (n + 1) / 5.5
        steps.append(tk.Inclusion(np.hypot(lobe.real, 2.2 * lobe.imag) < 1, depth, 5e-5))
    return pixel_size, layers, [rib, *steps], duration


def slanted_gap(rng):
    """A gap that dips, so that its warmest point travels."""
    x, y = axes(rng)
    length, width = rng.uniform(10, 40), rng.uniform(6, 30)
    depth = 0.0004 + 0.001 * np.clip(1 + x / length, 0, 2)
    gap = tk.Inclusion(np.hypot(x / length, y / width) < 1, depth, 1e-4)
    return 0.001, [tk.Layer("cfrp", 0.004)], [gap], rng.uniform(10, 60)


def scarf(rng):
    """A round or a straight joint, whose film of adhesive dips from the face to the back."""
    x, y = axes(rng)
    inwards = rng.uniform(25, 45) - (np.hypot(x, y) if rng.random() < 0.5 else x + 20)
    depth = 0.0027 * np.clip(inwards / rng.uniform(20, 70), 0, 1)
    film = tk.Inclusion(inwards > 0, depth, 2e-4, "epoxy")
    parts = [film, *gaps(rng, rng.integers(3), 0.0015)]
    return 0.001, [tk.Layer("cfrp", 0.003)], parts, rng.uniform(8, 40)


def wall(rng):
    parts = list(gaps(rng, rng.integers(5), 0.01))
    return 0.003, [tk.Layer("lime plaster", 0.05)], parts, rng.uniform(200, 600)


def lamp(rng):
    distance = np.hypot(ROW - rng.uniform(-50, 50), COL - rng.uniform(-60, 60))
    return 0.1 + np.exp(-((distance / rng.uniform(40, 200)) ** 2))


def flash(rng, duration):
    return tk.Heating.flash(lamp(rng))


def rear_flash(rng, duration):
    return tk.Heating.flash(lamp(rng), "back")


def pulse(rng, duration):
    return tk.Heating.pulse(lamp(rng), duration * rng.uniform(0.05, 0.5))


def pulses(rng, duration):
    switches, pattern = sorted(rng.uniform(0, 0.8 * duration, 5)), lamp(rng)
    return tk.Heating(
        lambda t: pattern * (np.searchsorted(switches, t) % 2 == 0), switches=switches
    )


def moving(power, end):
    """Return a lamp that moves until `end`, in steps much shorter than the time between frames."""
    steps = np.linspace(0, end, 120)[1:].tolist()
    return tk.Heating(lambda t: power(t / end) * (t < end), switches=steps)


def swept_lamp(rng, duration):
    width, (down, across) = rng.uniform(12, 40), rng.uniform(3, 20, 2)

    def power(share):
        distance = np.hypot(ROW - 30 * np.cos(down * share), COL - 40 * np.sin(across * share))
        return np.exp(-((distance / width) ** 2))

    return moving(power, duration * rng.uniform(0.3, 0.7))


def line_scan(rng, duration):
    x, width = axes(rng)[0], rng.uniform(2, 8)
    end = duration * rng.uniform(0.3, 1)
    return moving(lambda share: np.exp(-(((x - 140 * (share - 0.5)) / width) ** 2)), end)


TRAVELLING = swept_lamp, line_scan
CASES = [
    *((build, heat) for build in (ribs, honeycomb, cut_plate) for heat in (flash, pulse)),
    *((build, pulse) for build in (bricks, stretcher_bars)),
    *((large_defect, heat) for heat in (flash, rear_flash)),
    *((ribs, heat) for heat in (rear_flash, pulses)),
    *((build, flash) for build in (impact, slanted_gap)),
    *((build, heat) for build in (wall, ribs) for heat in TRAVELLING),
    *((scarf, heat) for heat in (flash, pulse)),
]


def make_frames(build, heat, seed):
    """Return noiseless frames that rise by 2 to 12 K. Odd seeds are painted, and even ones bare."""
    rng = np.random.default_rng([seed, CASES.index((build, heat))])
    pixel_size, layers, inclusions, duration = build(rng)
    fields = ndimage.gaussian_filter(rng.normal(size=SHAPE), rng.uniform(2, 8))
    paint = ndimage.gaussian_filter(np.digitize(fields / fields.std(), [-0.6, 0.5]) / 2, 0.7)
    absorptance = 0.9 - seed % 2 * rng.uniform(0.1, 0.5) * paint
    loss = rng.uniform(5, 30)
    specimen = tk.Specimen(SHAPE, pixel_size, layers, inclusions, absorptance, loss=loss)
    times = (np.arange(N_FRAMES) - N_COLD + 0.5) * duration / N_FRAMES
    test = tk.simulate(specimen, heat(rng, duration), times, ambient=0, refinement=0.4)
    rise = test.recording.frames
    return 20 + rise * np.float32(rng.uniform(2, 12) / np.quantile(rise.max(axis=0), 0.9))
