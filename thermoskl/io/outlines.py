"""Numbered regions as outlines, for a GIS, a CAD or drawing program, and ImageJ.

The outlines follow the pixels' sides, so their areas are exactly those of the table.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import roifile
import shapely
from scipy import ndimage

from thermoskl.io.atomic import Writers
from thermoskl.io.maps import local_plane
from thermoskl.io.regions import CLOSE, MOVE

APPLICATION = "THERMOSKL"  # under which a DXF file holds the table's columns
INK = "#d55e00"
# How a kind of defect is drawn, if not as a solid line: in a DXF file, and in an SVG file.
LINES = {
    "insulating": ("DASHED", (4, 2)),
    "conducting": ("DOT", (1, 2)),
    "unknown": ("DASHDOT", (5, 2, 1, 2)),
}


@dataclass(frozen=True)
class Outlines:
    """The regions of an image, each with its row of a table.

    ``key`` names the table's column that holds the regions' numbers. ``pixel_size`` is in metres.
    Lengths are written in millimetres, as in the table, or in pixels if it is None.
    """

    regions: np.ndarray
    table: pd.DataFrame
    key: str
    pixel_size: float | None

    def writers(self, stem: str) -> Writers:
        """Return the files' names, each with the function that writes it."""
        return {
            f"{stem}.geojson": self.write_geojson,
            f"{stem}.dxf": self.write_dxf,
            f"{stem}.svg": self.write_svg,
            f"{stem}-RoiSet.zip": self.write_roi_set,
        }

    def write_geojson(self, path: Path) -> None:
        """Write a feature for each region, with y upwards from the lower left corner."""
        features = [
            {
                "type": "Feature",
                "id": row[self.key],
                "geometry": shapely.geometry.mapping(shapely.orient_polygons(shape)),
                "properties": row,
            }
            for shape, row in self._scaled(is_y_up=True)
        ]
        # Without this member, which GDAL honours, the numbers would be longitude and latitude.
        crs = {"type": "name", "properties": {"name": local_plane(self.pixel_size)}}
        head = {"type": "FeatureCollection", "crs": crs, "units": self._unit}
        path.write_text(json.dumps({**head, "features": features}, allow_nan=False))

    def write_dxf(self, path: Path) -> None:
        """Write closed polylines that carry their columns, placed as in the GeoJSON file."""
        import ezdxf  # slow to import

        unit = ezdxf.units.InsertUnits.Millimeters if self.pixel_size else 0
        drawing = ezdxf.new("R2010", setup=["linetypes"], units=unit)
        drawing.appids.add(APPLICATION)
        outlines, holes, numbers, frame = (
            {"layer": drawing.layers.add(name, color=color).dxf.name}
            for name, color in {
                f"{self.key.upper()}S": 1,
                "HOLES": 1,
                "NUMBERS": 7,
                "FRAME": 8,
            }.items()
        )
        space, (width, height) = drawing.modelspace(), self._size
        for start, end in [(0, 0), (width, 0)], [(0, 0), (0, height)]:
            space.add_line(start, end, frame)
            space.add_line(np.subtract(self._size, start), np.subtract(self._size, end), frame)
        for shape, row in self._scaled(is_y_up=True):
            columns = [(1000, f"{name}={value}"[:255]) for name, value in _present(row).items()]
            for part in shapely.get_parts(shape):
                for ring, layer in (part.exterior, outlines), *((r, holes) for r in part.interiors):
                    corners = shapely.get_coordinates(ring)[:-1].tolist()
                    line = space.add_lwpolyline(corners, close=True, dxfattribs=layer)
                    line.set_xdata(APPLICATION, columns)
                    if row.get("kind") in LINES:
                        line.dxf.linetype = LINES[row["kind"]][0]
            text = space.add_text(str(row[self.key]), height=self._type_size, dxfattribs=numbers)
            centre = ezdxf.enums.TextEntityAlignment.MIDDLE_CENTER
            text.set_placement(shape.point_on_surface().coords[0], align=centre)
        drawing.set_modelspace_vport(1.1 * max(width, height), (width / 2, height / 2))
        drawing.saveas(path)

    def write_svg(self, path: Path) -> None:
        """Write a drawing at full scale, with the columns as each path's data attributes."""
        width, height = (f"{length:.10g}" for length in self._size)
        root = ElementTree.Element(
            "svg",
            xmlns="http://www.w3.org/2000/svg",
            width=width + self._unit,
            height=height + self._unit,
            viewBox=f"0 0 {width} {height}",
        )
        stroke = {"fill-opacity": "0.3", "stroke-width": f"{self._type_size / 15:.3g}"}
        font = {"font-size": f"{self._type_size:.3g}", "font-family": "sans-serif"}
        stroke["fill-rule"], font["text-anchor"] = "evenodd", "middle"
        paths = ElementTree.SubElement(root, "g", stroke, id=f"{self.key}s", fill=INK, stroke=INK)
        numbers = ElementTree.SubElement(root, "g", font, id="numbers")
        for shape, row in self._scaled(is_y_up=False):
            rings = (" ".join(f"{x:.10g},{y:.10g}" for x, y in r.tolist()) for r in rings_of(shape))
            columns = {f"data-{name}": str(value) for name, value in _present(row).items()}
            steps, name = " ".join(f"M {ring} Z" for ring in rings), f"{self.key}-{row[self.key]}"
            if row.get("kind") in LINES:
                dashes = np.multiply(LINES[row["kind"]][1], self._type_size / 10)
                columns["stroke-dasharray"] = " ".join(f"{dash:.3g}" for dash in dashes)
            ElementTree.SubElement(paths, "path", columns, id=name, d=steps)
            x, y = (f"{at:.6g}" for at in shape.point_on_surface().coords[0])
            ElementTree.SubElement(numbers, "text", x=x, y=y, dy="0.35em").text = str(row[self.key])
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)

    def write_roi_set(self, path: Path) -> None:
        """Write ImageJ's regions, which are always in pixels, with the columns as properties."""
        regions = []
        for shape, row in self._shapes:
            rings = rings_of(shape)
            region = roifile.ImagejRoi.frompoints(np.vstack(rings).astype(np.int32))
            region.roitype = roifile.ROI_TYPE.POLYGON
            region.left, region.top, region.right, region.bottom = map(int, shape.bounds)
            region.name = f"{self.key}-{row[self.key]}"
            region.props = _properties(_present(row))
            if len(rings) > 1:  # ImageJ keeps holes and pieces as a path, in a rectangle
                steps = [np.c_[np.r_[MOVE, np.ones(len(ring) - 1)], ring] for ring in rings]
                region.multi_coordinates = np.hstack(
                    [np.append(s, CLOSE) for s in steps], dtype="f4"
                )
                region.shape_roi_size = len(region.multi_coordinates)
                region.roitype, region.n_coordinates = roifile.ROI_TYPE.RECT, 0
                region.integer_coordinates = None
            regions.append(region)
        roifile.roiwrite(path, regions, mode="w")

    @cached_property
    def _shapes(self) -> list[tuple[shapely.Geometry, dict[str, Any]]]:
        """Each region in pixels from the upper left corner, and its row."""
        boxes, shapes = ndimage.find_objects(self.regions), []
        for row in self.table.to_dict("records"):
            box = boxes[row[self.key] - 1]
            shape = trace_outline(self.regions[box] == row[self.key], box[1].start, box[0].start)
            shapes.append((shape, {name: _plain(value) for name, value in row.items()}))
        return shapes

    def _scaled(self, is_y_up: bool) -> list[tuple[shapely.Geometry, dict[str, Any]]]:
        def scale(points: np.ndarray) -> np.ndarray:
            points = [0, len(self.regions)] + points * [1, -1] if is_y_up else points
            return np.round(points * self._scale, 6)

        return [(shapely.transform(shape, scale), row) for shape, row in self._shapes]

    @property
    def _scale(self) -> float:
        return 1000 * self.pixel_size if self.pixel_size else 1.0

    @property
    def _unit(self) -> str:
        return "mm" if self.pixel_size else "px"

    @property
    def _size(self) -> tuple[float, float]:
        return self.regions.shape[1] * self._scale, len(self.regions) * self._scale

    @property
    def _type_size(self) -> float:
        return max(self._size) / 50


def trace_outline(area: np.ndarray, left: float, top: float) -> shapely.Geometry:
    """Return the shape of a mask's pixels, given the place of the mask's upper left corner."""
    y, x = np.nonzero(np.diff(np.pad(area, [(0, 0), (1, 1)])))  # where each run starts and ends
    starts, ends, tops = x[::2] + left, x[1::2] + left, y[::2] + top
    return shapely.union_all(shapely.box(starts, tops, ends, tops + 1)).simplify(0)


def rings_of(shape: shapely.Geometry) -> list[np.ndarray]:
    """Return the corners of each of a shape's outer and inner borders."""
    rings = shapely.get_rings(shapely.get_parts(shape))
    return [shapely.get_coordinates(ring)[:-1] for ring in rings]


def _plain(value: Any) -> Any:
    """Return a cell as JSON can hold it, and text without what would break a line or a file."""
    if isinstance(value, float):
        return float(f"{value:.6g}") if np.isfinite(value) else None
    if not isinstance(value, str):
        return value
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in value)


def _properties(row: dict[str, Any]) -> str:
    """Write a row as Java's properties, which are ASCII with the escapes that JSON also has."""
    return "".join(f"{name}: {json.dumps(str(value))[1:-1]}\n" for name, value in row.items())


def _present(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if value not in (None, "")}
