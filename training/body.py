"""A body under construction, in the units of the training.

The recording lasts 1 s. The front layer has an effusivity and a diffusivity of 1, and a depth of 1
is as far as heat diffuses in it meanwhile. Lengths along the surface are in pixels.
"""

from typing import Any

import numpy as np

from thermoskl.simulation.materials import Material
from thermoskl.simulation.specimen import Inclusion, Layer
from training.patterns import Dice

UNIT = 1e-3  # metres in a depth of 1
THICK = 2.4  # no heat comes back from so deep
AIR = Material(0.03, 1.2e3)


class Body:
    """Layers and inclusions, and where defects may be put among them.

    Attributes
    ----------
    blur : float
        How many pixels heat diffuses sideways during the recording.
    floor : image
        The depth above which defects may lie.
    bonds : list of (depth, image)
        Where two parts are joined, and so may come apart. The depth may be an image.
    """

    def __init__(self, dice: Dice, blur: float, anisotropy: Any, unevenness: float) -> None:
        self.dice, self.blur = dice, blur
        self.anisotropy, self.unevenness = anisotropy, unevenness
        self.layers: list[Layer] = []
        self.inclusions: list[Inclusion] = []
        self.bonds: list[tuple[Any, np.ndarray]] = []
        self.floor = np.zeros(dice.shape)
        self.everywhere = np.ones(dice.shape, bool)
        self.cells: np.ndarray | None = None  # of a core, which may fill with water
        self.colours: np.ndarray | None = None  # of the parts that show on the surface

    @property
    def thickness(self) -> float:
        return sum(layer.thickness for layer in self.layers) / UNIT

    def material(
        self, effusivity: Any, diffusivity: float, depth: float, ratio: Any = 1
    ) -> Material:
        """Return a material that lies at a depth; ``ratio`` is a factor on its conductivity.

        A very high diffusivity is lowered. It would cost many terms, and the surface shows little
        of a material but its effusivity.
        """
        fastest = max(min((1 + 8 * depth) ** 2, 1200 / self.blur**2), 1.6)
        root = np.sqrt(np.clip(diffusivity, 0.6 / (1 + 8 * depth), fastest))
        capacity = np.maximum(1e6 * effusivity / root * ratio**0.2, 1.1e4)
        return Material(effusivity * root * ratio, capacity, self.anisotropy)

    def add_layer(
        self, thickness: float, effusivity: Any = 1, diffusivity: float = 1, ratio: Any = 1
    ) -> None:
        """Add a slightly uneven layer at the back. Its thickness is a diffusion time's root."""
        dice = self.dice
        uneven = self.unevenness * dice.scale(0.004, 0.07) * dice.field(dice.scale(2.5, 30))
        material = self.material(effusivity, diffusivity, self.thickness, ratio * np.exp(uneven))
        self.layers.append(Layer(material, float(thickness) * np.sqrt(material.diffusivity)))

    def add_air(self, thickness: float) -> None:
        self.layers.append(Layer(AIR, UNIT * thickness))

    def include(self, area: np.ndarray, top: Any, bottom: Any, material: Material) -> None:
        """Put a material between two depths, as far as they lie within the body."""
        top, bottom = (np.minimum(face, self.thickness, dtype=float) for face in (top, bottom))
        if (area := area & (bottom > top)).any():
            self.inclusions.append(Inclusion(area, UNIT * top, UNIT * (bottom - top), material))

    def effusivity_at(self, depth: float) -> float:
        """Return that of the last solid layer that begins above a depth."""
        tops = np.cumsum([0, *(layer.thickness for layer in self.layers)]) / UNIT
        above = [each.material for each, top in zip(self.layers, tops, strict=False) if top < depth]
        return [material for material in above if not material.is_gas][-1].effusivity / 1e3
