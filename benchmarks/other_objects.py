"""Objects of other kinds than the detector's training has, through the whole inspection.

    python -m benchmarks.other_objects

Nothing may be tuned on `UNSEEN`. Once a kind has shaped the training, it belongs in `IN_VIEW`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

import thermoskl as tk
from benchmarks.objects import judge
from benchmarks.timing import print_table

SHAPE, N_SPECIMENS = (96, 128), 3
ROWS, COLS = np.indices(SHAPE)


class Built(NamedTuple):
    """A sound object, the depths at which it may part, and how it is filmed."""

    pixel_size: float
    layers: list
    parts: list
    depths: list
    pulse: float
    duration: float
    absorptance: np.ndarray | float = 0.9
    emissivity: np.ndarray | float = 0.93


def smooth(rng, length, *count):
    field = ndimage.gaussian_filter(rng.normal(size=(*count, *SHAPE)), length, axes=(-2, -1))
    return field / field.std()


def slanted(rng):
    angle = rng.uniform(0, np.pi)
    return (ROWS - 48) * np.sin(angle) + (COLS - 64) * np.cos(angle)


def part(where, depth, thickness, material):
    return tk.Inclusion(where, depth, thickness, material, is_structure=True)


def insulated_facade(rng):
    """Render on foam, with the plastic heads of its anchors under it."""
    anchors = np.hypot((ROWS + rng.integers(60)) % 60 - 30, (COLS + rng.integers(60)) % 60 - 30) < 6
    layers = [tk.Layer(tk.Material(0.8, 1.6e6), 0.007), tk.Layer(tk.Material(0.035, 3e4), 0.03)]
    heads = part(anchors, 0.007, 0.003, tk.Material(0.25, 1.9e6))
    return Built(0.005, layers, [heads], [0.003, 0.004], 30, 150, 0.5)


def wrapped_concrete(rng):
    """Strips of carbon fibre that overlap, on concrete with coarse aggregate."""
    wrap = tk.Material(0.5, 1.5e6, 4)
    laps = part(slanted(rng) % 55 < 12, 0.0012, 0.0012, wrap)
    stones = part(smooth(rng, 2.5) > 0.5, 0.004, 0.02, tk.Material(2.8, 2.1e6))
    layers = [tk.Layer(wrap, 0.0012), tk.Layer(tk.Material(1.2, 1.9e6), 0.025)]
    return Built(0.002, layers, [laps, stones], [0.0011], 2, 25)


def fibre_metal_laminate(rng):
    """Painted sheets of aluminium between plies of glass fibre."""
    metal, glass = tk.Layer(tk.Material(130, 2.4e6), 3e-4), tk.Layer(tk.Material(0.4, 1.8e6), 3e-4)
    layers = [tk.Layer(tk.Material(0.25, 1.8e6), 5e-5), metal, glass, metal, glass, metal]
    return Built(0.0015, layers, [], [4e-4, 1e-3], 0.005, 2.5)


def marquetry(rng):
    """Pieces of veneer of several woods, whose grain runs either way, on a board."""
    pieces, woods = smooth(rng, 7, 4).argmax(axis=0), rng.uniform(0.7, 1.5, 4)
    veneers = [
        part(pieces == n, 0, 0.001, tk.Material(0.15 * wood, 1e6 * wood, (2.2, 1)[:: (-1) ** n]))
        for n, wood in enumerate(woods)
    ]
    layers = [tk.Layer(tk.Material(0.13, 8e5, (1, 2.2)), 0.012)]
    return Built(0.001, layers, veneers, [0.001], 3, 40, (0.1 + 0.55 * woods)[pieces])


def bedded_sandstone(rng):
    """Beds of several densities that meet the face, under patches of black crust."""
    beds = np.interp(slanted(rng), np.arange(-90, 90, 6), np.exp(0.15 * rng.normal(size=30)))
    crust = smooth(rng, 9) > 0.4
    layers = [tk.Layer(tk.Material(1.8 * beds, 1.9e6), 0.04)]
    gypsum = part(crust, 0, 0.0006, tk.Material(0.5, 1.3e6))
    return Built(0.003, layers, [gypsum], [0.002, 0.004, 0.007], 30, 130, 0.55 + 0.35 * crust)


def half_timbered_wall(rng):
    """A post, a rail and a brace that lie flush with panels of plaster."""
    beams = abs(COLS - rng.uniform(10, 118)) < 9
    beams |= (abs(ROWS - rng.choice([6, 90])) < 8) | (abs(slanted(rng) - 35) < 6)
    oak = part(beams, 0, 0.04, tk.Material(0.18, 1.2e6))
    layers = [tk.Layer(tk.Material(0.6, 1.4e6), 0.04)]
    return Built(0.006, layers, [oak], [0.004, 0.007], 60, 300, 0.4 + 0.45 * beams)


def scarf_repair(rng):
    """A laminate with a round patch, whose film of adhesive dips to the back face."""
    radius = np.hypot(ROWS - rng.uniform(40, 56), COLS - rng.uniform(50, 78))
    depth = np.clip((45 - radius) / 35, 0, 0.92) * 0.003
    film = part(radius < 45, depth, 2e-4, tk.Material(0.25, 1.7e6))
    layers = [tk.Layer(tk.Material(0.6, 1.5e6, 5), 0.003)]
    return Built(0.0012, layers, [film], [0.0006, 0.0012], 0.005, 15)


def gilded_icon(rng):
    """Gesso on cloth on a panel, with a halo of gold leaf and a batten let into the wood."""
    radius = np.hypot(ROWS - rng.uniform(20, 76), COLS - rng.uniform(20, 108))
    gold, paint = abs(radius - 30) < 6, rng.uniform(0.45, 0.95, 5)[smooth(rng, 6, 5).argmax(axis=0)]
    materials = (0.45, 1.3e6), (0.1, 7e5), (0.14, 8e5, (2.2, 1))
    thicknesses = 0.0012, 0.0004, 0.015
    layers = [tk.Layer(tk.Material(*m), t) for m, t in zip(materials, thicknesses, strict=True)]
    batten = part(abs(ROWS - rng.uniform(15, 80)) < 9, 0.003, 0.01, tk.Material(0.2, 1.3e6))
    surface = np.where(gold, 0.35, paint), np.where(gold, 0.4, 0.93)
    return Built(0.0012, layers, [batten], [0.0005, 0.0011], 4, 45, *surface)


def cloisonne(rng):
    """Cells of enamel of several colours on copper, between wires that reach the face."""
    cells = smooth(rng, 8, 5).argmax(axis=0)
    wires = part(cells != ndimage.grey_dilation(cells, 2), 0, 0.001, tk.Material(12, 2.6e6))
    layers = [tk.Layer(tk.Material(0.9, 2.1e6), 0.001), tk.Layer(tk.Material(300, 3.4e6), 0.001)]
    return Built(
        0.0005, layers, [wires], [0.0005, 0.0008], 0.01, 4, rng.uniform(0.4, 0.9, 5)[cells]
    )


def turbine_blade(rng):
    """Glass fibre on blocks of balsa with resin between them, beside a solid spar cap."""
    glass, across = tk.Material(0.35, 1.7e6, 1.5), COLS + rng.integers(16)
    kerfs = part((across % 16 < 1) | (ROWS % 28 < 1), 0.003, 0.015, tk.Material(0.2, 1.6e6))
    cap = part(rng.uniform(55, 85) < ROWS, 0.003, 0.015, glass)
    layers = [tk.Layer(glass, 0.003), tk.Layer(tk.Material(0.08, 2.5e5), 0.015)]
    return Built(0.002, layers, [kerfs, cap], [0.001, 0.002], 15, 110, 0.35)


def solar_module(rng):
    """From the back: a polymer sheet and encapsulant on square cells with ribbons, then glass."""
    rows, cols = (axis + rng.integers(52) for axis in (ROWS, COLS))
    cells = part((rows % 52 > 1) & (cols % 52 > 1), 8e-4, 2e-4, tk.Material(60, 1.7e6))
    ribbons = part(cols % 13 == 7, 6e-4, 2e-4, tk.Material(60, 2.5e6))
    layers = [tk.Layer(tk.Material(0.3, 1.9e6), 0.0014), tk.Layer(tk.Material(1, 2.1e6), 0.0032)]
    return Built(0.003, layers, [cells, ribbons], [3e-4, 5e-4], 0.01, 12, 0.3)


def terrazzo(rng):
    """Chips of dark and of pale marble that are ground flush with their cement, on a screed."""
    pale, dark = smooth(rng, 1.5, 2) > 0.9
    chips = part(pale | dark, 0, 0.006, tk.Material(2.7, 2.3e6))
    layers = [tk.Layer(tk.Material(1, 1.8e6), 0.012), tk.Layer(tk.Material(1.4, 2e6), 0.04)]
    shades = np.select([dark, pale], [0.85, 0.35], 0.55)
    return Built(0.004, layers, [chips], [0.006, 0.01], 90, 450, shades)


def boat_hull(rng):
    """Gelcoat on woven roving, whose tows cross, with a bulkhead bonded behind."""
    is_warp = (ROWS // 5 + COLS // 5) % 2 == 0
    tows = [
        part(is_warp == way, 6e-4, 0.001, tk.Material(0.3 + 0.05 * way, 1.7e6, grain))
        for way, grain in ((True, (2, 1)), (False, (1, 2)))
    ]
    layers = [tk.Layer(tk.Material(0.2, 1.6e6), 6e-4), tk.Layer(tk.Material(0.3, 1.7e6), 0.003)]
    bulkhead = part(abs(slanted(rng) - 15) < 7, 0.0036, 0.01, tk.Material(0.14, 9e5))
    return Built(
        0.0015, [*layers, tk.Layer("air", 0.01)], [*tows, bulkhead], [6e-4, 0.0016], 8, 90, 0.3
    )


def book_cover(rng):
    """Stained leather on a board of beech, with cords laced into it and a boss of brass."""
    cords = part(((ROWS + rng.integers(32)) % 32 < 4) & (COLS < 45), 0.001, 0.003, "canvas")
    is_boss = np.hypot(ROWS - 78, COLS - rng.uniform(100, 118)) < 7
    layers = [tk.Layer(tk.Material(0.15, 1.3e6), 0.001), tk.Layer(tk.Material(0.17, 1.2e6), 0.008)]
    parts = [cords, part(is_boss, 0, 0.001, tk.Material(100, 3.2e6))]
    surface = np.where(is_boss, 0.5, 0.7 + 0.07 * smooth(rng, 5)), np.where(is_boss, 0.35, 0.95)
    return Built(0.001, layers, parts, [6e-4, 0.001], 4, 45, *surface)


def reed_ceiling(rng):
    """Painted plaster on a mat of reeds, which is nailed to boards with slits between them."""
    reeds = part(slanted(rng) % 5 < 3, 0.01, 0.006, tk.Material(0.07, 3e5))
    slits = part((COLS + rng.integers(40)) % 40 < 2, 0.016, 0.02, "air")
    layers = [tk.Layer(tk.Material(0.55, 1.3e6), 0.016), tk.Layer("softwood", 0.02)]
    paint = rng.uniform(0.3, 0.9, 6)[smooth(rng, 7, 6).argmax(axis=0)]
    return Built(0.003, layers, [reeds, slits], [0.004, 0.007], 50, 260, paint)


def tiles_on_ridges(rng):
    """Glazed tiles with a pattern, on adhesive whose ribs are denser than the grooves between."""
    rows, cols = (axis + rng.integers(50) for axis in (ROWS, COLS))
    grout = part((rows % 50 < 2) | (cols % 50 < 2), 0, 0.006, tk.Material(0.7, 1.6e6))
    grooves = part(slanted(rng) % 6 < 2, 0.007, 0.003, tk.Material(0.4, 1e6))
    layers = [tk.Layer(tk.Material(1.2, 1.9e6), 0.006), tk.Layer(tk.Material(1, 1.7e6), 0.04)]
    pattern = np.where(np.hypot(rows % 25 - 12, cols % 25 - 12) < 7, 0.8, 0.35)
    return Built(0.003, layers, [grout, grooves], [0.006], 30, 200, pattern)


def barrier_coating(rng):
    """Sooty ceramic on a nickel alloy, which has ribs between its cooling channels."""
    alloy = tk.Material(12, 3.7e6)
    ribs = part((ROWS + rng.integers(24)) % 24 < 7, 0.0016, 0.002, alloy)
    layers = [tk.Layer(tk.Material(1, 2.5e6), 4e-4), tk.Layer(alloy, 0.0012), tk.Layer("air", 2e-3)]
    return Built(3e-4, layers, [ribs], [3e-4, 4e-4], 0.002, 1.5, 0.5 + 0.08 * smooth(rng, 6))


def lap_joint(rng):
    """A laminate with a second one bonded behind a band of it, and a bead of squeezed adhesive."""
    across = abs(slanted(rng))
    film = part(across < 33, 0.0018, 2e-4, tk.Material(0.25, 1.6e6))
    layers = [tk.Layer("cfrp", 0.0018), tk.Layer("air", 0.004)]
    parts = [film, part(across < 30, 0.002, 0.0018, "cfrp")]
    return Built(0.001, layers, parts, [6e-4, 0.0012], 0.005, 20)


def papered_drywall(rng):
    """Striped wallpaper on plasterboard, with timber studs and mineral wool behind."""
    studs = part((COLS + rng.integers(70)) % 70 < 9, 0.0125, 0.03, "softwood")
    layers = [tk.Layer(tk.Material(0.25, 8e5), 0.0125), tk.Layer(tk.Material(0.04, 5e4), 0.03)]
    stripes = np.where((COLS + rng.integers(14)) % 14 < 5, 0.7, 0.3)
    return Built(0.005, layers, [studs], [0.004, 0.008], 60, 420, stripes)


def rubber_lining(rng):
    """Sheets of rubber on a steel tank, over a weld whose bead stands proud of the steel."""
    steel, seam = tk.Material(45, 3.6e6), slanted(rng)
    height = 0.001 * np.maximum(1 - ((seam - 20) / 6) ** 2, 0)
    bead = part(height > 1e-4, 0.003 - height, height + 1e-6, steel)
    layers = [tk.Layer(tk.Material(0.25, 1.9e6), 0.003), tk.Layer(steel, 0.006)]
    return Built(0.0015, layers, [bead], [0.0015, 0.003], 15, 140, 0.9 + 0.02 * smooth(rng, 4))


def sgraffito(rng):
    """A pale coat of lime on a dark one, through which a scrolling pattern is scratched."""
    is_cut = abs(np.sin(3 * smooth(rng, 10))) < 0.3
    lime = part(~is_cut, 0, 0.001, tk.Material(0.5, 1.2e6))
    layers = [tk.Layer(tk.Material(0.75, 1.5e6), 0.01), tk.Layer("brick", 0.04)]
    return Built(0.003, layers, [lime], [0.003, 0.006], 45, 240, np.where(is_cut, 0.85, 0.35))


def bridge_deck(rng):
    """Asphalt with a painted line, on concrete whose bars lie under thin cover."""
    is_line = abs(slanted(rng) - 25) < 4
    bars = part((COLS + rng.integers(10)) % 10 < 1, 0.06, 0.015, tk.Material(45, 3.6e6))
    layers = [tk.Layer(tk.Material(0.9, 2e6), 0.03), tk.Layer(tk.Material(1.8, 2.1e6), 0.15)]
    shades = np.where(is_line, 0.4, 0.9 + 0.02 * smooth(rng, 3))
    return Built(0.02, layers, [bars], [0.02, 0.03], 1200, 5400, shades)


def circuit_board(rng):
    """Glass epoxy under a solder mask, with tracks and a plane of copper inside it."""
    tracks = (ROWS % 9 < 2) & (smooth(rng, 12) > 0) | (COLS % 11 < 2) & (smooth(rng, 12) > 0.5)
    copper = tk.Material(40, 3.4e6)
    parts = [
        part(tracks, 2e-4, 4e-5, copper),
        part(rng.uniform(50, 90) < COLS, 0.0012, 4e-5, copper),
    ]
    return Built(
        6e-4, [tk.Layer(tk.Material(0.3, 1.9e6, 2), 0.0016)], parts, [4e-4, 8e-4], 0.01, 14
    )


def plywood(rng):
    """Five crossed veneers under a varnish, with oval plugs where knots were cut out."""
    layers = [
        tk.Layer(tk.Material(0.14 * np.exp(0.06 * smooth(rng, (1, 12)[::way])), 9e5, grain), 0.0012)
        for way, grain in [(1, (1, 2.2)), (-1, (2.2, 1))] * 2 + [(1, (1, 2.2))]
    ]
    is_plug = np.hypot((ROWS - 80) / 4, (COLS - rng.uniform(15, 30)) / 9) < 1
    plug = part(is_plug, 0, 0.0012, tk.Material(0.16, 1e6, (1, 2.2)))
    shades = 0.5 + 0.06 * smooth(rng, (1, 12)) + 0.1 * is_plug
    return Built(0.0015, layers, [plug], [0.0012, 0.0024], 10, 100, shades)


def mounted_parchment(rng):
    """Lines of writing on stained parchment, which is pasted on a card."""
    is_ink = (ROWS % 12 < 5) & (smooth(rng, 0.9) > 0.4) & (abs(COLS - 64) < 54)
    skin = tk.Material(0.14 * np.exp(0.05 * smooth(rng, 5)), 1.2e6)
    layers = [tk.Layer(skin, 3e-4), tk.Layer(tk.Material(0.12, 1e6), 0.002)]
    return Built(
        5e-4, layers, [], [3e-4], 0.01, 5, np.where(is_ink, 0.9, 0.4 + 0.03 * smooth(rng, 8))
    )


def brake_pad(rng):
    """A grainy lining with a slot, on a steel plate into whose holes it is pressed."""
    lining = tk.Material(1.5 * np.exp(0.1 * smooth(rng, 1.2)), 2.3e6)
    is_hole = np.hypot(ROWS - rng.uniform(65, 80), (COLS + rng.integers(10)) % 100 - 15) < 6
    is_slot = abs(COLS - rng.uniform(78, 84)) < 1.5
    parts = [part(is_hole, 0.004, 0.005, tk.Material(1.5, 2.3e6))]
    layers = [tk.Layer(lining, 0.004), tk.Layer(tk.Material(45, 3.6e6), 0.005)]
    return Built(0.001, layers, parts, [0.002, 0.004], 5, 50, np.where(is_slot, 0.4, 0.85))


IN_VIEW = [
    insulated_facade, wrapped_concrete, fibre_metal_laminate, marquetry,
    bedded_sandstone, half_timbered_wall, scarf_repair, gilded_icon,
    cloisonne, turbine_blade, solar_module, terrazzo, boat_hull, book_cover,
    reed_ceiling, tiles_on_ridges, barrier_coating, lap_joint, papered_drywall, rubber_lining,
]  # fmt: skip
UNSEEN = [sgraffito, bridge_deck, circuit_board, plywood, mounted_parchment, brake_pad]
KINDS = IN_VIEW + UNSEEN


def film(built, rng):
    """Return the simulation of an object with three ragged gaps, and a typical rise of 5 K."""
    gaps = []
    for place in np.array([(26, 26), (68, 62), (30, 100)]) + rng.uniform(-7, 7, (3, 2)):
        radius = rng.uniform(7, 13) * (1 + 0.15 * smooth(rng, 4))
        depth = rng.choice(built.depths)
        gaps.append(
            tk.Inclusion(np.hypot(ROWS - place[0], COLS - place[1]) < radius, depth, depth / 8)
        )
    lamps = np.exp(-(((COLS - rng.uniform(0, 128)) / 200) ** 2))
    surface = built.absorptance * lamps, built.emissivity
    specimen = tk.Specimen(SHAPE, built.pixel_size, built.layers, [*built.parts, *gaps], *surface)
    times = np.linspace(-0.03, 1, 220) * built.duration
    test = tk.simulate(specimen, tk.Heating.pulse(1e3, built.pulse), times, ambient=0)
    rise = test.recording.frames - test.recording.frames[0]
    frames = 20 + 5 * rise / np.median(rise.max(axis=0)) + rng.normal(0, 0.03, rise.shape)
    return tk.Recording(frames.astype(np.float32), times), test


def score(kind):
    rows = []
    for number in range(N_SPECIMENS):
        rng = np.random.default_rng([KINDS.index(kind), number])
        built = kind(rng)
        recording, test = film(built, rng)
        diffusivity = built.layers[0].material.diffusivity
        inspection = tk.inspect_recording(
            recording, pixel_size=built.pixel_size, diffusivity=diffusivity
        )
        rows.append(judge(inspection, test.mask, test.depth))
    table = pd.DataFrame(rows)
    counts = table.select_dtypes(int).sum().to_dict()
    return {"object": kind.__name__.replace("_", " ")} | table.mean().to_dict() | counts


if __name__ == "__main__":
    for kinds in IN_VIEW, UNSEEN:
        print_table([score(kind) for kind in kinds])
