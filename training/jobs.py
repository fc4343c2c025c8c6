"""Kinds of inspection that are drawn apart, since chance gives too few of their hard cases."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from training.body import Body
from training.constructions import plate, skin_on_bars, thick_plaster, wall


@dataclass(frozen=True, eq=False)
class Job:
    """How a job's scenes differ from the rest. A lone number is a chance, and a pair a range."""

    construction: Callable[[Body], None] | None = None
    build: Callable[[Body], None] | None = None  # a special form of the construction
    tidy: float = 0.75  # that the test goes well, so that nearly every defect shows
    even: float = 0.5  # that the material is nearly uniform
    painted: float | None = None  # in place of the construction's own chance
    layouts: dict[str, int] | None = None
    kinds: dict[str, int] = field(default_factory=lambda: {"gap": 110, "fill": 0, "impact": 0})
    alike: float = 0.9  # that a defect is of the specimen's usual kind
    resistances: tuple[float, float] = (0.25, 50)  # of a gap, over that of its cover


def _plaster(body: Body) -> None:
    (thick_plaster if body.dice.chance(0.6) else wall)(body)


ANY = Job(tidy=0.5, kinds={}, alike=0.6)
MURAL = Job(
    wall,
    _plaster,
    layouts={"none": 1, "few": 7},
    kinds={"gap": 110, "conducting": 70, "fill": 30, "impact": 0},
    resistances=(0.2, 6),
)
TEST_PLATE = Job(plate, tidy=0.5, layouts={"array": 3, "few": 1}, resistances=(0.12, 6))
FROM_BEHIND = Job(plate)
TAPER = Job(plate, partial(plate, must_taper=True), layouts={"none": 1, "few": 1})
STRINGERS = Job(
    skin_on_bars,
    partial(skin_on_bars, has_stringers=True),
    even=0.8,
    painted=0.15,
    layouts={"none": 1, "few": 1},
    kinds={"gap": 110, "fill": 0, "impact": 25},
    resistances=(3, 100),
)
JOBS = {ANY: 45, MURAL: 22, TEST_PLATE: 12, FROM_BEHIND: 10, TAPER: 3, STRINGERS: 18}
