"""Sound constructions. Whatever is regular in them is taught as sound, whatever it is made of."""

import numpy as np

from training.body import AIR, THICK, Body
from training.patterns import Dice


def cover(body: Body, thickness: float, is_fibrous: bool = False) -> None:
    """Add the front material, which may hold aggregate, pores or a weave."""
    dice, count = body.dice, 1 + 2 * body.dice.chance(0.35 * body.unevenness)
    for share in [1] if count == 1 else [0.15, 0.3, 0.55]:
        texture = 0.0
        if count > 1:
            lengths = [dice.scale(0.6, 8 if is_fibrous else 2.5) for _ in range(2)]
            texture = dice.scale(0.02, 0.15) * dice.field(tuple(lengths))
        if is_fibrous and dice.chance(0.25 * body.unevenness):
            (u, v), rate = dice.axes(upright=0.7), 2 * np.pi / dice.scale(3, 14)
            weave = np.sin(rate * u) * (np.sin(rate * v) if dice.chance(0.6) else 1)
            texture += dice.scale(0.02, 0.25) * weave
        body.add_layer(share * thickness, ratio=np.exp(texture))
    body.floor[:] = body.thickness


def fasten(body: Body, chance: float) -> None:
    """Perhaps add rows of rivets, screws or nails."""
    dice = body.dice
    if dice.chance(chance):
        (u, v), pitch, apart = (
            dice.axes(0.05, 0.8),
            dice.scale(7, 24),
            dice.side * dice.scale(0.3, 2),
        )
        distance = np.hypot((u + apart / 2) % apart - apart / 2, v % pitch - pitch / 2)
        metal = body.material(dice.scale(2, 10), 1.6, 0)
        body.include(distance < dice.scale(1.3, pitch / 4), 0, body.floor / 0.85, metal)


def thick_plaster(body: Body) -> None:
    """Plaster whose back the heat hardly reaches."""
    cover(body, body.dice.scale(1.2, 3))
    body.floor *= 0.85


def wall(body: Body) -> None:
    """Plaster that is thick, or lies on more plaster, on masonry or on laths; it may be damp."""
    dice = body.dice
    behind = dice.choose({"nothing": 45, "layer": 18, "stones": 17, "bricks": 13, "laths": 7})
    if behind == "nothing":
        thick_plaster(body)
        return
    cover(body, depth := dice.scale(0.05, 1.2) if behind == "layer" else dice.scale(0.25, 1.3))
    body.add_layer(THICK, np.exp(dice.between(-0.5, 0.5) * dice.chance(0.6)), dice.scale(0.6, 2))
    body.bonds.append((depth, body.everywhere))
    body.floor[:] = THICK if behind == "layer" else depth
    if behind == "laths":
        pitch = dice.scale(8, dice.side * 0.7)
        bars = dice.bars(pitch, pitch * dice.between(0.15, 0.7)) < 1
        wood = body.material(dice.scale(0.2, 0.7), 0.4, depth)
        body.include(bars, depth, depth + dice.scale(0.3, 2), wood)
    elif behind != "layer":
        size = dice.scale(7, dice.side * 0.6)
        cells, inside = dice.cells(size, behind)
        scatter = dice.between(0.1, 0.5) if behind == "stones" else dice.between(0, 0.12)
        usual = dice.scale(1.2, 3) if dice.chance(0.8) else dice.scale(0.5, 0.9)
        kinds, lows = np.exp(scatter * dice.normal(2, cells.max() + 1))[:, cells]
        lows = np.maximum(lows, 0.6) * (1 + 3 * scatter * np.exp(-inside / (0.08 * size)))
        stone = body.material(usual * kinds**0.6, usual, depth)
        top = depth * (lows if dice.chance(0.6) else 1)
        body.include(inside > size * dice.between(0.03, 0.16), top, np.inf, stone)


def plate(body: Body, must_taper: bool = False) -> None:
    """A plate that may taper or step, which is no defect."""
    dice, usual = body.dice, body.dice.scale(0.2, 1.1 if must_taper else 2)
    change = np.zeros(dice.shape)
    if must_taper or dice.chance(0.3 * body.unevenness):
        change += dice.between(0.15, 1) * dice.axes(0.5, upright=0.6)[0] / dice.side
        if dice.chance(0.4):  # by dropped plies
            change = np.round(change / (ply := dice.between(0.04, 0.2))) * ply
    if dice.chance(0.2 * body.unevenness):
        change += dice.between(0, 0.1) * dice.field(dice.side / 3)
    if dice.chance(0.08 * body.unevenness):
        change += dice.between(0.1, 0.7) * (dice.axes(0.15, upright=0.8)[0] > 0)
    thickness = usual * np.exp(change)
    cover(body, thickness.max(), is_fibrous=True)
    body.include(thickness < 0.999 * thickness.max(), thickness, np.inf, AIR)
    body.floor = 0.85 * thickness
    fasten(body, 0.12 * body.unevenness)


def skin_on_bars(body: Body, has_stringers: bool = False) -> None:
    """A skin with stringers, frames or rivets, or a canvas on its stretcher."""
    dice = body.dice
    is_canvas = not has_stringers and dice.chance(0.45)
    skin = dice.scale(0.12, 0.55 if has_stringers else 1)
    cover(body, skin * (share := dice.between(0.3, 0.7) if is_canvas else 1), is_fibrous=True)
    if is_canvas:  # the lining
        body.bonds.append((body.thickness, body.everywhere))
        body.add_layer(skin * (1 - share), dice.scale(0.5, 1.6), dice.scale(0.6, 1.3))
    skin, body.floor[:] = body.thickness, 0.85 * body.thickness
    pitch = dice.side * (dice.scale(0.35, 1.1) if has_stringers else dice.scale(0.2, 1.6))
    across = dice.bars(pitch, min(pitch * dice.between(0.12, 0.5), 0.3 * dice.side))
    body.add_air(height := dice.scale(1, THICK) if is_canvas else skin * dice.scale(0.6, 6))
    material = (
        body.material(dice.scale(0.7, 2.5), 1, skin) if is_canvas else body.material(1, 1, skin)
    )
    if dice.chance(0.15):
        material = body.material(dice.scale(3, 15), 20, skin)
    clearance = dice.scale(0.002, 0.08) * dice.chance(0.5 if is_canvas else 0.15)
    foot = height * (1 if is_canvas or dice.chance(0.5) else dice.between(0.15, 0.6))
    bottom = skin + np.where(across < dice.between(0.1, 0.3), height, foot)
    body.include(across < 1, skin + clearance, bottom, material)
    if not is_canvas and not clearance:
        body.bonds += 2 * [(skin, across < 1)]
    if not is_canvas and dice.chance(0.1 if has_stringers else 0.2):
        rivets = dice.dots(dice.scale(7, 20), dice.scale(1.2, 2.8)) & (across < 1)
        body.include(rivets, 0, skin + foot, body.material(dice.scale(2, 8), 1.6, 0))
    fasten(body, 0.12 * (not has_stringers))


def sandwich(body: Body) -> None:
    """A skin on a honeycomb, on flutes, or on blocks of foam or balsa."""
    dice = body.dice
    cover(body, dice.scale(0.12, 0.9), is_fibrous=True)
    if dice.chance(0.4):  # the adhesive
        body.add_layer(body.thickness * dice.between(0.1, 0.5), dice.scale(0.4, 1), 0.6)
    skin, core = body.thickness, dice.choose({"hexagons": 6, "bricks": 3, "flutes": 1})
    size = dice.scale(3, 16) if core == "hexagons" else dice.scale(6, 40)
    if core == "flutes":
        inside = dice.bars(size, 2)
    else:
        body.cells, inside = dice.cells(size, core)
    # Walls are often thinner than a pixel, so each pixel holds a share of one.
    walls = np.clip(dice.between(0.8, 1.5) - inside, 0, 1) * dice.scale(0.08, 1)
    is_metal = core == "hexagons" and dice.chance(0.45)
    wall_effusivity = dice.scale(1, 8) if is_metal else dice.scale(0.3, 1.2)
    filling = dice.scale(0.04, 0.35) if core == "bricks" else 0.02
    body.add_layer(dice.scale(0.6, 2), filling + walls * wall_effusivity, 8 if is_metal else 0.8)
    body.floor[:] = 0.85 * skin
    if (filling + walls * wall_effusivity).mean() > 0.08:  # or a disbond would change nothing
        body.bonds.append((skin, body.everywhere))
    body.add_layer(0.2)


def on_a_substrate(body: Body) -> None:
    """Gesso on wood, a veneer, a coating on metal, or metal on something that insulates."""
    dice = body.dice
    cover(body, depth := dice.scale(0.07, 0.8))
    kind = dice.choose({"wood": 5, "metal": 4, "soft": 1.5})
    if kind == "wood":
        _wood(body)
    elif kind == "metal":
        body.add_layer(dice.scale(0.15, THICK), dice.scale(1.8, 25), dice.scale(3, 100))
    else:
        body.add_layer(dice.scale(0.5, THICK), dice.scale(0.04, 0.6), 0.5)
    coat = depth * _thinning(dice) if kind != "wood" and dice.chance(0.55) else depth
    body.include(body.everywhere & (coat < depth), coat, depth, body.layers[-1].material)
    body.floor += coat - depth
    body.bonds += 2 * [(coat, body.everywhere)]


def _wood(body: Body) -> None:
    """Add planks behind a ground, which may hold strips of cloth along their joints."""
    dice, depth = body.dice, body.thickness
    straight, _ = dice.axes(0.1, upright=0.85)
    u = straight + dice.between(0, 5) * dice.field(dice.scale(8, 30))
    rings = np.sin(2 * np.pi * u / dice.scale(3, 20)) + dice.between(0, 0.6) * dice.field(12)
    rings = np.tanh(dice.scale(0.7, 5) * (rings - dice.between(0, 0.7)))
    grain = np.exp(dice.scale(0.03, 0.4) * rings)
    if dice.chance(0.3):
        planks = dice.cells(dice.side * dice.scale(0.3, 1), "bricks")[0]
        grain *= np.exp(0.12 * dice.normal(planks.max() + 1))[planks]
    body.add_layer(THICK, dice.scale(0.3, 0.95) * grain, dice.scale(0.25, 1))
    body.floor[:] = depth + dice.between(0, 0.3)
    if dice.chance(0.45):
        pitch, breadth = dice.side * dice.scale(0.6, 2.5), dice.side * dice.scale(0.08, 0.4)
        strips = np.abs((straight + pitch / 2) % pitch - pitch / 2) < breadth / 2
        cloth = body.material(dice.scale(0.3, 0.9), dice.scale(0.4, 1), depth)
        body.include(strips, depth * dice.between(0.5, 0.9), depth, cloth)


def _thinning(dice: Dice) -> np.ndarray:
    """Draw a coat's share of its greatest thickness: by hand, in passes, or in lapped sheets."""
    pitch, kind = dice.side * dice.scale(0.35, 2), dice.between()
    if kind < 0.4:
        level = dice.field(dice.side * dice.scale(0.12, 0.4)) / 2
    elif kind < 0.7:
        level = np.maximum(np.cos(np.pi * dice.bars(pitch, pitch)), dice.between(-1, 0.3))
    else:
        level = 1.0 * (dice.bars(pitch, pitch * dice.between(0.1, 0.5)) < 1)
    return np.exp(dice.between(0.03, 0.35 if kind < 0.7 else 0.7) * (level - level.max()))


def stack(body: Body) -> None:
    """Layers of any materials, which often alternate, and may part at any of their bonds."""
    dice, usual = body.dice, body.dice.scale(0.05, 0.4)
    cover(body, usual * dice.scale(0.4, 1.5), is_fibrous=dice.chance(0.4))
    spread, period = dice.scale(0.4, 3), dice.choose({2: 1, 7: 1})
    effusivities = np.exp(spread * dice.rng.uniform(-0.5, 1.1, period))
    effusivities[-1] = 1 if dice.chance(0.6) else effusivities[-1]
    for number in range(dice.rng.integers(2, 7)):
        effusivity = effusivities[number % period]
        # A gap shows little where the layer behind it takes up no heat.
        if effusivity > 0.25 * body.effusivity_at(body.thickness):
            body.bonds.append((body.thickness, body.everywhere))
        thickness = usual * dice.scale(0.5, 2) / max(effusivity, 1) ** dice.between(0.2, 0.7)
        body.add_layer(thickness, effusivity, effusivity**1.5)
    body.floor[:] = 0.7 * body.thickness
    if dice.chance(0.5):
        body.add_layer(THICK, dice.scale(0.4, 2))


def tiled(body: Body) -> None:
    """Tiles, tesserae, inlays or bare masonry, with their joints in view, on a bed."""
    dice, depth = body.dice, body.dice.scale(0.15, 1.2)
    size = dice.scale(4, dice.side / 2)
    cells, inside = dice.cells(size, dice.choose({"bricks": 5, "stones": 2, "hexagons": 0.5}))
    joints = np.clip(size * dice.between(0.02, 0.08) + 0.7 - inside, 0, 1)
    each = dice.scale(0.02, 0.3) * dice.normal(cells.max() + 1)[cells]
    body.add_layer(depth, np.exp(each * (1 - joints) + dice.between(-0.9, 0.3) * joints))
    body.add_layer(THICK, dice.scale(0.4, 1.6), dice.scale(0.5, 1.5))
    body.floor[:] = depth + 0.3
    body.bonds += 2 * [(depth, body.everywhere)]
    body.colours = np.where(joints > 0.5, 0, 1 + cells * 7919 % 13 % 7 * dice.chance(0.6))


def reinforced(body: Body) -> None:
    """A thick body with bars, pipes or a mesh in it."""
    dice = body.dice
    cover(body, dice.scale(1, 3))
    depth, pitch = dice.scale(0.15, 0.9), dice.scale(8, dice.side)
    bars = dice.bars(pitch, max(pitch * dice.between(0.05, 0.3), 1.5)) < 1
    effusivity = dice.scale(1.5, 8) if dice.chance(0.8) else dice.scale(0.2, 0.7)
    bottom = depth * (1 + dice.scale(0.1, 1))
    body.include(bars, depth, bottom, body.material(effusivity, effusivity, depth))
    body.floor *= 0.85


# With how often each is drawn, and how often it is painted.
CONSTRUCTIONS = {
    wall: (24, 0.88),
    plate: (26, 0.15),
    skin_on_bars: (20, 0.45),
    sandwich: (16, 0.15),
    on_a_substrate: (17, 0.65),
    stack: (9, 0.5),
    tiled: (4, 0.2),
    reinforced: (3, 0.4),
}
