"""Random specimens, with their surfaces and whatever else is in view, and their flash responses."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from scipy import ndimage

from thermoskl.detection.physics.diffusion import diffusion_blur
from thermoskl.simulation.lamps import INSTANT, Course
from thermoskl.simulation.mesh import Mesh, build_mesh, node_depths, share_between_nodes
from thermoskl.simulation.solver import surface_rise
from thermoskl.simulation.specimen import Specimen
from training.body import AIR, THICK, UNIT, Body
from training.constructions import CONSTRUCTIONS, plate, sandwich, skin_on_bars, wall
from training.defects import FILL, Defects
from training.jobs import ANY, FROM_BEHIND, JOBS, MURAL, Job
from training.patterns import Dice

MARGIN = 4  # pixels that are simulated beyond the view, on each side
VIEW = (..., slice(MARGIN, -MARGIN), slice(MARGIN, -MARGIN))
N_PAINTS = 16  # the first eight are pigments, and the others spots, strokes and tape
DELAYS = np.geomspace(1e-4, 1.001, 42)
SHORTEST_TIME, REFINEMENT = 0.004, 0.65  # of a mesh that is coarser than a user's


@dataclass(frozen=True)
class Sample:
    """A specimen's ``response`` to a flash, over a half-space's, and images of the truth about it.

    ``response`` is (n_delays, height, width). ``numbers``, ``kinds`` and ``depths`` are those of
    `Defects`, the depths as roots of diffusion times. ``paints`` numbers the areas of one colour,
    whose edges are blurred by ``softness``. ``diffusion`` is how many pixels heat diffuses sideways
    while defects can show. A tidy test has few mishaps. Faint defects are filmed with a better
    camera, so that most can be seen. An ideal specimen is as finite elements give it: even, bare
    and seen without a camera.
    """

    response: np.ndarray
    numbers: np.ndarray
    kinds: np.ndarray
    depths: np.ndarray
    surroundings: np.ndarray
    paints: np.ndarray
    shades: np.ndarray
    softness: float
    diffusion: float
    is_tidy: bool
    is_faint: bool
    is_ideal: bool
    is_transmitted: bool
    is_wall: bool
    job: Job

    def enlarged(self, shape: tuple[int, int]) -> Self:
        """Return the sample as a camera with more pixels sees it."""
        zoom, size = shape[0] / len(self.kinds), shape[::-1]
        sides = zip(shape, self.kinds.shape, strict=True)
        nearest = np.ix_(*(np.int_((np.arange(new) + 0.5) * old / new) for new, old in sides))
        names = "numbers", "kinds", "depths", "surroundings", "paints"
        return replace(
            self,
            **{name: getattr(self, name)[nearest] for name in names},
            response=np.array([cv2.resize(image, size) for image in self.response]),
            shades=cv2.resize(self.shades, size),
            softness=zoom * np.hypot(self.softness, 0.3),
            diffusion=zoom * self.diffusion,
        )


def draw_sample(dice: Dice) -> Sample:
    """Draw a specimen of the dice's shape, which includes the margin, and flash it."""
    construction = dice.choose({each: chance for each, (chance, _) in CONSTRUCTIONS.items()})
    job = dice.choose(JOBS)
    dice.is_tidy = dice.chance(job.tidy)
    is_any_plate = construction is plate and job is ANY
    construction = job.construction or construction
    is_close = is_any_plate and dice.chance(0.5)
    is_ideal = is_any_plate and dice.chance(0.7 if is_close else 0.1)
    is_transmitted = job is FROM_BEHIND or (is_any_plate and not is_close and dice.chance(0.2))
    is_transmitted |= construction is skin_on_bars and job is ANY and dice.chance(0.1)
    is_faint = job is ANY and (dice.chance(0.7) if is_ideal else dice.mishap(0.1))
    blur = dice.scale(1.1, 9) if dice.chance(0.85) else dice.scale(0.3, 14)
    blur = dice.scale(1.5, 8) if job is MURAL or dice.is_tidy else blur
    blur = dice.side * dice.scale(0.09, 0.4) if is_close else blur
    is_fibrous = construction in (plate, skin_on_bars, sandwich)
    grain = dice.scale(0.45, 2.2) if dice.chance(0.45 if is_fibrous else 0.12) else 1.0
    grain *= dice.scale(0.4, 2.5) if is_close else 1
    unevenness = 0 if is_ideal else dice.between(0, 0.4) if dice.chance(job.even) else 1
    painted = job.painted or CONSTRUCTIONS[construction][1] + is_transmitted / 2
    is_painted = not is_close and dice.chance(painted)
    paints, parts = _paints(dice, is_painted), _parts(dice, is_close, is_ideal)
    while True:
        body = Body(dice, blur, (grain, 1 / grain), unevenness)
        if dice.chance(0.3 * (unevenness == 1)):  # paints and tapes with properties of their own
            change = np.exp(dice.between(0.05, 0.35) * dice.normal(N_PAINTS))[paints]
            body.add_layer(dice.scale(0.008, 0.04), ratio=change.clip(0.5, 2))
        (job.build or construction)(body)
        if not is_transmitted or 0.47 < body.floor.max() < 1.15:
            break
    if construction is wall and dice.chance(0.15):
        _dampen(body)
    defects = Defects(body, parts == 0, is_faint, job)
    thinnest = float(np.median(body.floor))
    _furnish(body, parts)

    if body.colours is not None:
        paints = np.where(paints < 8, body.colours, paints)
    if dice.chance(0.5):  # a repair is retouched, or left bare
        paints = np.where(defects.kinds == FILL, dice.rng.integers(8), paints)
    softness, shades = _shades(dice, paints, is_painted)
    shades[:] = 1 if is_ideal else shades
    lit = shades
    if is_transmitted and dice.chance(0.7):  # the other face is bare, or has paint of its own
        lit = _shades(dice, _paints(dice, is_painted), is_painted)[1]
    absorbed = _light(dice, np.ones_like(shades) if is_ideal else lit, parts, is_ideal)
    biot = dice.scale(0.3, 3) if dice.mishap(0.12) else dice.scale(0.005, 0.5)
    draught = dice.between(0, 0 if is_ideal else 0.2) * dice.field(dice.scale(10, 40))
    specimen = Specimen(
        dice.shape,
        UNIT * 2**0.5 / blur,
        body.layers,
        body.inclusions,
        loss=biot / UNIT * np.exp(draught),
    )
    side = "back" if is_transmitted else "front"
    depths = node_depths(specimen, 0.05 if is_transmitted else SHORTEST_TIME, side, REFINEMENT)
    mesh = build_mesh(specimen, depths)
    _separate(dice, mesh, parts, blur, is_close)
    heat = mesh.on_face(side, absorbed)
    if not is_transmitted and dice.chance(0.2):
        heat = _penetrating(dice, absorbed, paints, depths)
    response = surface_rise(mesh, heat, Course.pulse(INSTANT), DELAYS) / INSTANT
    response /= _half_space(depths, specimen.layers[0].material.diffusivity)[:, None, None]

    roots = np.sqrt(specimen.diffusion_time(UNIT * defects.depths))
    roots = np.where(defects.kinds == FILL, defects.depths, roots)
    images = response, defects.numbers, defects.kinds, roots, parts > 0, paints, shades
    diffusion = blur * min(1.4 * thinnest, 1)
    flags = dice.is_tidy, is_faint, is_ideal, is_transmitted, construction is wall, job
    return Sample(*(image[VIEW] for image in images), softness, diffusion, *flags)


def _half_space(depths: np.ndarray, diffusivity: float) -> np.ndarray:
    """Return the response of a thick solid to a flash, with the early error of cells like these."""
    cells = (depths[1] - depths[0]) * 1.26 ** np.arange(32)
    root, slopes = np.sqrt(share_between_nodes(cells)), np.diff(np.eye(len(cells) + 1), axis=0)
    rates, modes = np.linalg.eigh(slopes.T / cells @ slopes / np.outer(root, root))
    response = np.exp(-np.outer(DELAYS, diffusivity * rates)) @ (modes[0] / root[0]) ** 2
    return (response * np.sqrt(diffusivity) / 1e3).astype(np.float32)


def _dampen(body: Body) -> None:
    """Let moisture raise the effusivity of every layer, over a part of the view."""
    dice = body.dice
    wet = 1 + np.tanh(dice.scale(1, 4) * (dice.field(dice.side / 4) - dice.between(0, 1)))
    factor = 1 + dice.between(0.03, 0.3) * wet
    for number, layer in enumerate(body.layers):
        dry = layer.material
        damp = replace(dry, conductivity=dry.conductivity * factor)
        damp = replace(damp, heat_capacity=dry.heat_capacity * factor**0.7)
        body.layers[number] = type(layer)(damp, layer.thickness)


def _paints(dice: Dice, is_painted: bool) -> np.ndarray:
    """Draw fields of colour, and spots and strokes on them."""
    paints = np.zeros(dice.shape, np.int8)
    if is_painted and dice.chance(0.7):
        paints[:] = dice.field(dice.scale(2, 20), dice.rng.integers(2, 9)).argmax(axis=0)
    count = dice.rng.integers(14 if is_painted else 5) * dice.chance(0.65 if is_painted else 0.3)
    for _ in range(count):
        mark = dice.strokes() if dice.chance(0.15) else dice.outline(dice.scale(1, 14))
        paints[mark] = dice.rng.integers(0 if is_painted else 8, N_PAINTS)
    return paints


def _shades(dice: Dice, paints: np.ndarray, is_painted: bool) -> tuple[float, np.ndarray]:
    """Draw the blur of the paints' edges, and the share of light that is absorbed."""
    softness = dice.scale(0.2, 2.5) * dice.chance(0.55)
    shades = (1 - dice.between(0.2, 0.85) * dice.rng.random(N_PAINTS, np.float32))[paints]
    if is_painted and dice.chance(0.35 if paints.any() else 1):
        shades = shades**0.5 * (1 - dice.between(0.3, 0.85) * dice.picture())
    texture = dice.scale(0.002, 0.07) * dice.field(dice.scale(0.5, 3))
    if dice.chance(0.3):  # shading, stains
        texture += dice.scale(0.02, 0.25 if is_painted else 0.08) * dice.field(dice.scale(3, 12))
    return softness, np.float32(diffusion_blur(shades, softness) * np.exp(texture))


def _light(dice: Dice, shades: np.ndarray, parts: np.ndarray, is_ideal: bool) -> np.ndarray:
    """Return the heat that each pixel takes up from uneven lamps, past things that cast shadows."""
    absorbed = shades.copy()
    for number in range(1, parts.max() + 1):
        part, is_background = parts == number, number == 1
        if not is_background and dice.chance(0.2):
            absorbed[np.roll(part, dice.rng.integers(-7, 8, 2), (0, 1))] *= dice.between(0.3, 0.9)
        texture = dice.scale(0.01, 0.4 if is_background else 0.1) * dice.field(dice.scale(1, 15))
        shade = dice.scale(0.002, 0.6) if is_background else dice.scale(0.1, 1.2)
        absorbed[part] = shade * np.exp(texture[part])
    if dice.chance(0.6 if is_ideal else 0.08):
        return absorbed
    if not is_ideal and dice.mishap(0.06):  # a narrow beam
        absorbed *= dice.spot(dice.side * dice.scale(0.05, 0.35)) + dice.scale(0.005, 0.2)
        return absorbed
    if not is_ideal and dice.mishap(0.05):  # a shadow
        shadow = diffusion_blur(np.float32(dice.band(dice.side / 8)), dice.scale(0.5, 6))
        absorbed *= 1 - dice.between(0.3, 0.95) * shadow
    beams = sum(dice.spot(dice.side * dice.scale(0.3, 1.5)) for _ in range(dice.rng.integers(1, 3)))
    uneven = dice.between(0.05, 0.7) if dice.chance(0.9) else dice.between(0.7, 1)
    return absorbed * (1 - uneven * (1 - beams / np.max(beams)))


def _penetrating(
    dice: Dice, absorbed: np.ndarray, paints: np.ndarray, depths: np.ndarray
) -> np.ndarray:
    """Return each node's heat, from light that enters some paints more deeply than others."""
    scatter = np.exp(dice.between(0, 0.9) * dice.normal(N_PAINTS))[paints]
    reach = UNIT * np.minimum(dice.scale(0.003, 0.03) * scatter, 0.07)
    bounds = np.append(0, (depths[1:] + depths[:-1]) / 2)[:, None, None]
    return absorbed * -np.diff(np.exp(-bounds / reach), axis=0, append=0)


def _parts(dice: Dice, is_close: bool, is_ideal: bool) -> np.ndarray:
    """Draw an image that is 0 on the object, 1 on the background and more on things in front."""
    parts = np.zeros(dice.shape, np.int8)
    if is_ideal or dice.chance(0.5 if is_close else 0.25):  # the object ends where the view does
        parts[:] = 1
        parts[MARGIN:-MARGIN, MARGIN:-MARGIN] = 0
    elif dice.mishap(0.24):
        if dice.chance(0.2):
            across = dice.axes(upright=0.8)[0]
            inside = across < np.quantile(across, dice.between(0.6, 0.9))
        elif dice.chance(0.75):
            insets = MARGIN + dice.rng.integers(-4, max(dice.side / 5, 3), 4)
            top, bottom, left, right = np.maximum(insets, 0)
            tilt = dice.between(-0.1, 0.1) * dice.chance(0.4)
            rows = dice.rows + tilt * (dice.cols - dice.side / 2)
            cols = dice.cols - tilt * (dice.rows - dice.side / 2)
            inside = (rows >= top) & (rows < dice.shape[0] - bottom)
            inside &= (cols >= left) & (cols < dice.shape[1] - right)
        else:
            inside = dice.outline(dice.side * dice.between(0.36, 0.6), inset=0.35)
        parts[~inside] = 1
    for number in range(2, 2 + dice.rng.integers(1, 4) * dice.mishap(0 if is_ideal else 0.24)):
        u, v = dice.axes(0.1, upright=0.75)
        kind, breadth = dice.between(), dice.scale(1.5, dice.side / 8)
        if kind < 0.12:  # a label or a holder, which barely reaches in
            edge = u + v * dice.chance(0.6)
            thing = edge > edge[VIEW].max() - dice.between(3, 12)
        elif kind < 0.4:  # a pole or a cable
            thing = np.abs(u) < breadth
        elif kind < 0.8:  # a clamp
            thing = (np.abs(u) < breadth) & (
                v > v[np.abs(u) < breadth].max() - dice.between(8, 0.3 * dice.side + 8)
            )
        else:  # the floor or a frame
            thing = u > u.max() - dice.between(6, dice.side / 4 + 6)
        if ((parts == 0) & ~thing).mean() > 0.35:
            parts[thing] = number
    return parts


def _furnish(body: Body, parts: np.ndarray) -> None:
    """Make each part of the surroundings of metal, or of something like wood, foam or stone."""
    dice = body.dice
    if parts[VIEW].any() and body.thickness < 1:
        body.add_air(1.2)
    for number in range(1, parts.max() + 1 if parts[VIEW].any() else 0):
        is_metal = dice.chance(0.15 if number == 1 else 0.55)
        effusivity = dice.scale(3, 17) if is_metal else dice.scale(0.15, 1.7)
        thickness = THICK if dice.chance(0.5) else dice.scale(0.08, 2)
        thickness /= dice.scale(1, 5) if is_metal else 1
        material = body.material(effusivity, effusivity, 0)
        body.include(parts == number, 0, np.inf, AIR)
        body.include(parts == number, 0, max(thickness, 0.05), material)


def _separate(dice: Dice, mesh: Mesh, parts: np.ndarray, blur: float, is_close: bool) -> None:
    """Cut the links between parts, and let the object's rim lose heat to whatever holds it."""
    strength = blur * (dice.scale(0.1, 30) if is_close else dice.scale(0.02, 4))
    for axis in (0, 1):
        mesh.links[axis + 1][:] *= parts == np.roll(parts, -1, axis)
        pair = strength * (1 if dice.chance(0.6) else dice.scale(0.01, 1))
        for shift in (-1, 1):
            beside = ndimage.shift(parts, np.eye(2)[axis] * shift, order=0, mode="nearest")
            mesh.loss[:] += mesh.capacity * (
                pair * dice.chance(0.93) * ((parts == 0) & (beside > 0))
            )
