"""Materials, and a table of those that walls, paintings, composites and metal parts are made of."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.resources import files
from typing import Any

import numpy as np

from thermoskl.simulation.checks import check_given, check_quantities

DENSEST_GAS = 1e4  # J/(m^3 K); the lightest foams hold twice as much
RADIATION = 5.0  # W/(m^2 K), between two faces of emissivity 0.93 at room temperature


@dataclass(frozen=True)
class Material:
    """The thermal properties of a material.

    Wherever a material is taken, a name from :doc:`the table </materials>` serves too.

    Parameters
    ----------
    conductivity : float or image
        Through the thickness, in W/(m K). An image makes it vary over the specimen.
    heat_capacity : float or image
        Per volume, in J/(m^3 K): the density times the specific heat.
    anisotropy : float or (float, float), default=1
        The conductivity in the plane over that through the thickness. A pair gives it down the
        image and across it.

    Examples
    --------
    >>> import thermoskl as tk
    >>> plaster = tk.Material(0.7, 1.4e6)
    >>> print(f"{plaster.diffusivity:.1e} {plaster.effusivity:.0f}")
    5.0e-07 990
    >>> tk.Material.named("lime plaster")
    Material(conductivity=0.8, heat_capacity=1600000.0, anisotropy=1.0)
    """

    conductivity: Any
    heat_capacity: Any
    anisotropy: float | tuple[float, float] = 1

    def __post_init__(self) -> None:
        check_given(**vars(self))
        check_quantities(**vars(self))
        if np.shape(self.anisotropy) not in ((), (2,)):
            raise ValueError(f"anisotropy must be a number or a pair; got {self.anisotropy!r}.")

    @classmethod
    def named(cls, name: "str | Material") -> "Material":
        """Return the table's material of this name, in any letter case."""
        if isinstance(name, Material):
            return name
        key = " ".join(str(name).lower().replace("_", " ").replace("-", " ").split())
        if key not in TABLE:
            near = get_close_matches(key, TABLE, cutoff=0.5) or sorted(TABLE)
            raise ValueError(f"No material is named {name!r}. Choose from: {', '.join(near)}.")
        return TABLE[key]

    @property
    def diffusivity(self) -> float:
        """Through the thickness, in m^2/s; the mean, if it varies."""
        return float(np.mean(np.divide(self.conductivity, self.heat_capacity)))

    @property
    def effusivity(self) -> float:
        """The root of conductivity times heat capacity, in W s^0.5/(m^2 K)."""
        return float(np.mean(np.sqrt(np.multiply(self.conductivity, self.heat_capacity))))

    @property
    def is_gas(self) -> bool:
        """Whether it holds next to no heat. Light passes through a gas, and it makes a gap."""
        return bool(np.max(self.heat_capacity) < DENSEST_GAS)


def diffusivity_of(material: float | str | Material | None) -> float | None:
    """Return the diffusivity of a Material or of its name. A number or None passes unchanged."""
    if isinstance(material, str | Material):
        return Material.named(material).diffusivity
    return material


def materials_like(diffusivity: float) -> list[Material]:
    """Return the table's materials whose diffusivity is within a factor of three of this one."""
    return [each for each in TABLE.values() if 1 / 3 < each.diffusivity / diffusivity < 3]


def air_gap(thickness: float) -> Material:
    """Return still air that also passes the heat which the faces of a gap radiate across it."""
    air = TABLE["air"]
    return Material(air.conductivity + RADIATION * thickness, air.heat_capacity)


def _read_table() -> Iterator[tuple[str, Material]]:
    text = files(__package__).joinpath("materials.csv").read_text(encoding="utf-8")
    for name, *figures, _ in csv.reader(text.splitlines()[1:]):
        conductivity, density, specific_heat, down, across = map(float, figures)
        anisotropy = down if down == across else (down, across)
        yield name, Material(conductivity, density * specific_heat, anisotropy)


TABLE = dict(_read_table())
