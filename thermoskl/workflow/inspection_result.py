"""The map of an object's defects, and the corrections that a person makes to it."""

from dataclasses import dataclass, fields, replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

import thermoskl as tk  # which loads skops, a second's work, only for a saved model
from thermoskl.core.parameters import require
from thermoskl.detection.network.outputs import KINDS
from thermoskl.mural.protocol_result import ProtocolResult
from thermoskl.preprocessing.prepare import PreparedRecording
from thermoskl.report.content import Background, Report
from thermoskl.report.defects import defect_report, main_map
from thermoskl.report.marks import marks_summary, with_marks
from thermoskl.report.photo import AlignedPhoto
from thermoskl.report.recording import RecordingSummary
from thermoskl.report.sensitivity import reach_of_needed, sensitivity_table
from thermoskl.report.validation import validation_summary, with_validation
from thermoskl.report.verdict import defect_headline
from thermoskl.report.wording import count
from thermoskl.workflow.areas import Area, areas_of
from thermoskl.workflow.correctable import Correctable
from thermoskl.workflow.draft import Draft, cleared, free_part
from thermoskl.workflow.edits import Edit, check_texts
from thermoskl.workflow.marks import tap_table
from thermoskl.workflow.photo import Photo
from thermoskl.workflow.result import write_csv
from thermoskl.workflow.saved_inspection import SavedInspection
from thermoskl.workflow.summarising import summarise, without_frames
from thermoskl.workflow.tapping import follow_marks

UNFAMILIAR = "This recording cannot be judged: its curves are unlike those the model learnt from."
MODES = ("replace", "extend", "trim")


@dataclass(kw_only=True, eq=False, repr=False)
class Inspection(SavedInspection, Correctable):
    """The result of `inspect_recording`. In a notebook it shows its report.

    Its methods correct the map, and each returns a new Inspection. See :doc:`/corrections`.

    Attributes
    ----------
    probability, score : ndarray of shape (height, width)
        The probability of a defect, or None from a model that gives none, and a score that is
        positive on defects. NaN where nothing was examined.
    examined, surroundings : ndarray of bool, shape (height, width)
        What was examined, and what was not because it is no part of the object.
    found : ndarray of int, shape (height, width)
        0 on sound material, else the defect's number.
    defects, curves : DataFrame
        As from `describe_defects`. ``defects`` also has ``time_from_onset``, which is ``time`` on
        the report's clock, and with taps the number of ``marks`` that confirm each defect.
        Its ``outline``, ``confirmed``, ``automatic_kind``, ``name`` and ``note`` follow the edits.
    dropped : DataFrame
        The rows of the findings that edits have removed.
    edits : tuple of Edit
        The corrections, oldest first. ``automatic`` is the result without them.
    details : dict
        As from `set_details`.
    depth, depth_error : ndarray of shape (height, width)
        The depth of a finding's top at each of its pixels, and one standard deviation, in metres.
        NaN elsewhere, without `diffusivity`, and where the table gives no depth.
    left_out : dict
        With `kinds`, how many findings of each other kind there were.
    seen_depth : ndarray of shape (height, width)
        Down to what depth a gap four times as wide as deep is found nine times in ten, as measured
        by planting gaps in this recording; 0 where none is. In metres, or without a `diffusivity`
        in root seconds, which its root turns into metres. See :doc:`/sensitivity`.
    detection_rates : DataFrame
        The ``width`` of gaps in pixels, a ``rate`` of detection, and the depth at which they have
        it, in ``root_seconds``; also ``width_mm``, ``depth_mm``, ``n_planted`` and ``n_found``.
    doubt : Doubt or None
        Why the recording cannot be judged, if it cannot.
    photos : list
        With `photo`, one entry. Its ``locate(points)`` carries the map's x and y into the
        photograph, with an ``error`` in the map's pixels; ``matrix`` is the nearest homography.
    recording : PreparedRecording
    model : estimator
        Fitted. Both are None after `load_inspection`.
    held_out : ProtocolResult or None
        With labels, the scores on patches that the network was not shown.
    marks : DataFrame or None
        With taps, what became of each mark, as in `GuidedDetector`.
    is_unfamiliar : bool
        Whether a trained model found the curves unlike those that it learnt from.
    """

    caveats: list[str]
    recording: PreparedRecording = None  # type: ignore[assignment]
    model: Any = None
    held_out: ProtocolResult | None = None
    is_unfamiliar: bool = False
    is_unsteady: bool = False
    heating: str = ""  # in words, unless it was one pulse
    _edited_shapes: dict[int, Area] | None = None

    _TABLE, _KEYS, _BY_HAND = "defects", ("defect",), ("kind", "confirmed", "name", "note")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dropped.columns.empty:
            self.dropped = self.defects[:0].copy()

    @property
    def headline(self) -> str:
        """The finding in one sentence."""
        finding = UNFAMILIAR if self.is_unfamiliar else defect_headline(self)
        return f"{finding} The heating was {self.heating}." if self.heating else finding

    @property
    def detection_rates(self) -> pd.DataFrame:
        """The sizes and depths of the gaps that would have been found."""
        return sensitivity_table(self)

    @property
    def part_names(self) -> list[str]:
        return [self.name]

    def __str__(self) -> str:
        scores = [] if self.held_out is None else [validation_summary(self.held_out)]
        if self.marks is not None:
            scores = [marks_summary(self.marks), *self.caveats]
        return "\n  ".join(
            [f"{self.name}: {self.headline}", *filter(None, [reach_of_needed(self), *scores])]
        )

    def drop(self, number: int | list[int], note: str | None = None) -> Self:
        """Remove one or more findings. Their rows go to ``dropped``, with the ``note`` as why."""
        return self._edit("drop", self._present(number), **check_texts(note=note or None))

    def restore(self, number: int) -> Self:
        """Bring back a finding that was dropped, by a person or by taps."""
        result = self._settled()
        area = result._area(number, 0)
        if number not in result.dropped["defect"].to_numpy():
            raise ValueError(f"Finding {number} has not been dropped.")
        return result._outlined("restore", number, area)

    def add(self, outline: Any, kind: str = "unknown", name: str = "", note: str = "") -> Self:
        """Draw a finding, which gets the next unused number and counts as confirmed.

        Parameters
        ----------
        outline : rows of (x, y), shapely polygon, or boolean image
            In pixels from the top left, with their centres at whole numbers. Other findings keep
            their pixels, and what the camera did not see is left out.
        kind : {"gap", "insulating", "conducting", "unknown"}, default="unknown"
        name, note : str, optional
        """
        require(kind in KINDS, "kind", kind, f"one of {KINDS}")
        result, area = self._settled(), Area.drawn(outline, self.found.shape)
        texts = check_texts(name=name, note=note)
        return result._outlined("add", max(result._shapes, default=0) + 1, area, kind=kind, **texts)

    def redraw(self, number: int, outline: Any, mode: str = "replace") -> Self:
        """Give a finding an outline as for `add`, or "extend" or "trim" it by one."""
        require(mode in MODES, "mode", mode, f"one of {MODES}")
        result, area = self._settled(), Area.drawn(outline, self.found.shape)
        [number] = result._present([number])
        if mode != "replace":
            area = result._shapes[number].joined(area, is_added=mode == "extend")
        return result._outlined("redraw", number, area)

    def confirm(self, number: int | list[int], confirmed: bool = True) -> Self:
        """Vouch for one or more findings, so that they are no longer doubtful."""
        return self._edit("confirm", self._present(number), confirmed=bool(confirmed))

    def set_kind(self, number: int | list[int], kind: str) -> Self:
        """Call one or more findings "gap", "insulating", "conducting" or "unknown"."""
        require(kind in KINDS, "kind", kind, f"one of {KINDS}")
        return self._edit("set_kind", self._present(number), kind=kind)

    def annotate(self, number: int, note: str | None = None, name: str | None = None) -> Self:
        """Give a finding a note, a name or both. A dropped one may have them too."""
        self._area(number, 0)
        return self._edit("annotate", [number], **check_texts(note=note, name=name))

    def tap(self, defective: Any = None, sound: Any = None) -> Self:
        """Add spots that are known to be defective or sound, each as rows of (x, y) or a CSV file.

        The map follows them as far as the recording bears them out; see :doc:`/tap-tests`.
        Findings that a person has confirmed, drawn or dropped stay so.
        """
        result = self._settled()
        earlier = [edit.values.get("marks", []) for edit in result.edits]
        used = [mark["mark"] for marks in earlier for mark in marks]
        marks = tap_table(defective, sound, self.found.shape, result.marks, max(used, default=0))
        sources = list(map(self._source_at, marks["col"], marks["row"]))
        outcome = follow_marks(result, marks.assign(recording=sources), is_added=True)
        return result._edit("tap", outcome.pop("numbers"), taps=count(len(marks), "tap"), **outcome)

    def remove_tap(self, mark: int) -> Self:
        """Remove one of the ``marks`` that `tap` added, and what it did to the map."""
        result = self._settled()
        given = self.automatic.marks
        if self.marks is None or mark not in self.marks["mark"].to_numpy():
            raise ValueError(f"There is no mark with the number {mark!r}.")
        if given is not None and mark in given["mark"].to_numpy():
            raise ValueError(f"Mark {mark} went into the analysis. Inspect again without it.")
        outcome = follow_marks(result, self.marks[self.marks["mark"] == mark], is_added=False)
        removal = {"taps": f"the tap M{mark}", "removed": int(mark)}
        return result._edit("remove_tap", outcome.pop("numbers"), **removal, **outcome)

    def regions(self, part: int = 0) -> np.ndarray:
        return self.found

    def map_colors(self, part: int = 0) -> np.ndarray:
        """Return the map as RGBA bytes, transparent on sound material."""
        return main_map(self).colors

    def view(self) -> SavedInspection:
        """Return what `stitch` and `compare_inspections` need, which is all but the recording."""
        result = self._settled()
        view = SavedInspection(**{f.name: getattr(result, f.name) for f in fields(SavedInspection)})
        view.unjudged = self.doubt.value if self.doubt else self.unjudged
        if n_edits := sum(bool(edit.numbers) for edit in result.edits):
            view.remarks = [
                *view.remarks,
                f"A person corrected its map, in {count(n_edits, 'edit')}.",
            ]
            confirmed = result.defects["defect"][result.defects["confirmed"]]
            is_added = (result.found > 0) & (result.automatic.found == 0)
            cases = [is_added | np.isin(result.found, confirmed)]
            cases.append(cleared(result.automatic.found, result.found))
            decided = 0 if self.decided is None else self.decided
            view.decided = np.select(cases, [True, -1], decided).astype(np.int8)
        return view

    @property
    def _shapes(self) -> dict[int, Area]:
        """The pixels of each finding, and the last ones of each that was dropped."""
        if self._edited_shapes is None and "shapes" not in self._cache:
            self._cache["shapes"] = areas_of(self.found)
        return self._cache["shapes"] if self._edited_shapes is None else self._edited_shapes

    def _areas(self, part: int, with_dropped: bool = False) -> dict[int, Area]:
        shapes = self._shapes
        return shapes if with_dropped else {n: shapes[n] for n in self.defects["defect"].tolist()}

    def _present(self, given: Any) -> list[int]:
        """Return one or more numbers as a list, if all are of findings on the map."""
        numbers = list(dict.fromkeys(given if np.iterable(given) else [given]))
        present = set(self.defects["defect"].tolist())
        for number in numbers:
            if not isinstance(number, Integral) or number not in present:
                self._area(number, 0)
                raise ValueError(f"Finding {number} has been dropped. Restore it first.")
        if not numbers:
            raise ValueError("No finding's number was given.")
        return numbers

    def _outlined(self, action: str, number: int, area: Area, **cells: str) -> Self:
        if not (area := free_part(area, self.found, self, number)).size:
            raise ValueError(
                "The outline leaves no pixel that the camera saw and that no other finding has."
            )
        return self._edit(action, [number], areas=[area.runs()], **cells)

    def _corrected(self, edits: list[Edit]) -> dict[str, Any]:
        draft = Draft(self)
        for edit in edits:
            draft.apply(edit)
        return draft.finish()

    def _without(self, keys: list) -> Self:
        return self.drop(keys) if keys else self

    def _with_cell(self, key: Any, column: str, value: Any) -> Self:
        if column in ("name", "note"):
            return self.annotate(key, **{column: "" if pd.isna(value) else value})
        return self.set_kind(key, value) if column == "kind" else self.confirm(key, value)

    def _source_at(self, x: float, y: float) -> str:
        """Name the recording that shows a spot best."""
        return self.name

    def _surface(self, part: int) -> np.ndarray:
        return self.surface

    def _align(self, photo: Photo, part: int) -> AlignedPhoto:
        return photo.align(self.surface)

    def _detached(self) -> Self:
        return replace(self, recording=None, model=None)  # type: ignore[arg-type]

    def _summarise(self) -> list[RecordingSummary]:
        return [summarise(self.recording, self.examined)] if self.recording else []

    def _map_report(self) -> Report:
        [summary] = self.summaries or [without_frames(self.name, self.surface, self.quantity)]
        report = defect_report(summary, self, self.method, self.caveats)
        if not self.summaries:
            ground = Background.in_grey(self.surface, "the first warming")
            report.panels[0] = replace(report.panels[0], background=ground)
        return report

    def _report(self) -> Report:
        report = replace(self._map_report(), headline=self.headline, dropped=self.dropped)
        if len(self.dropped):
            report.files["dropped.csv"] = partial(write_csv, self.dropped)
        if self.held_out is not None:
            if self.model is not None:
                report.files["model.skops"] = partial(tk.save_model, self.model)
            report.files["scores.csv"] = partial(write_csv, self.held_out.scores.reset_index())
            report = with_validation(report, self.held_out)
        if self.marks is not None:
            report.files["marks.csv"] = partial(write_csv, self.marks)
            report = with_marks(report, self.marks)
        return self._completed(report)
