"""From a recording to its defects: with no labels, from taps or labels, or by a saved model."""

import logging
import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import clone

import thermoskl as tk  # which loads skops and torch only for the runs that need them
from thermoskl.core.errors import ParameterError
from thermoskl.core.familiarity import UnfamiliarCurvesWarning
from thermoskl.core.parameters import check_positive, require
from thermoskl.core.reshaping import from_image
from thermoskl.detection.analysis import Analysis
from thermoskl.detection.defect_map import finds_outliers, map_defects, with_sensitivity
from thermoskl.detection.detector import DefectDetector, DoubtfulRecordingWarning
from thermoskl.detection.guiding.guidance import GuideImages
from thermoskl.detection.guiding.guided import GuidedDetector
from thermoskl.detection.measuring.spot_curves import spot_curves
from thermoskl.detection.network.findings import THRESHOLD
from thermoskl.detection.network.outputs import KINDS
from thermoskl.detection.tuning.tuned import TunedDetector
from thermoskl.io.options import takes_read_options
from thermoskl.mural.protocol_result import ProtocolResult
from thermoskl.placement.pictures import surface_image
from thermoskl.plot.thermograms import quantity
from thermoskl.preprocessing import MAX_FRAMES
from thermoskl.preprocessing.decimation import Source, probe
from thermoskl.preprocessing.prepare import (
    PreparedRecording,
    collected_warnings,
    prepare_recording,
    read_marks,
)
from thermoskl.report.marks import contradictions
from thermoskl.report.wording import zero_time
from thermoskl.simulation.materials import Material, diffusivity_of
from thermoskl.workflow.draft import with_edit_columns
from thermoskl.workflow.inspection_result import Inspection
from thermoskl.workflow.labels import check_labels
from thermoskl.workflow.marks import credit_taps, read_taps
from thermoskl.workflow.photo import Photo
from thermoskl.workflow.provenance import trace, with_checksums_ahead
from thermoskl.workflow.tapping import PlacedGuide

N_FOLDS = 3
DETECTOR = (
    "A model of heat conduction in sound material, with its paint and its uneven heating, was "
    "fitted to the recording itself. A small neural network, trained once on simulated scenes, "
    "judged what that model leaves, and told the object from its surroundings. Its confidence was "
    "calibrated on such scenes too, so it may be too high on a real object."
)
GUIDED = (
    "The marks then corrected the map where the recording bears them out: one mark can add a faint "
    "defect or drop a doubtful finding, and it takes two to drop a sure one."
)
TUNED = "The network was then trained further on marked defects, and kept that calibration."
NETWORK = (
    "A two-stage neural network was trained on the marked defects: one stage reads each pixel's "
    "{}, and a U-Net then weighs it against its neighbours. The map comes from a network that has "
    "seen all the marks, so it largely repeats them; the held-out scores are the test."
)
FEATURES = {"physics": "departure from sound heat conduction", "curves": "temperature curve"}
UNTESTED = (
    "This map comes from a model that was trained on other data. It can do much worse on another "
    "object or under other heating, and nothing in this report tests it."
)

log = logging.getLogger(__name__)


@with_checksums_ahead
@takes_read_options
def inspect_recording(
    source: Source | PreparedRecording,
    *,
    mask: Any = None,
    invert_mask: bool = False,
    labels: Any = None,
    defective: Any = None,
    sound: Any = None,
    model: Any = None,
    photo: Any = None,
    photo_points: Any = None,
    pixel_size: float | None = None,
    diffusivity: float | str | None = None,
    depth: float | None = None,
    thickness: float | None = None,
    threshold: float | None = None,
    kinds: Sequence[str] | None = None,
    features: str | None = None,
    tune: bool = False,
    trusted: Sequence[str] = (),
    random_state: int = 0,
    max_frames: int = MAX_FRAMES,
    **options: Any,
) -> Inspection:
    """Find and measure the buried defects in a recording, as ``thermoskl inspect`` does.

    Parameters
    ----------
    source : path, Recording or PreparedRecording
        A prepared one brings its own mask, and is not read again.
    mask : path or image of shape (height, width), optional
        Marks the area to report on. The rest of the object still serves as a reference.
    labels : path or image of shape (height, width), optional
        Marks all the defects, whole, to train `make_stdnn` on. Plainly partial marks are refused.
    defective, sound : path, image of shape (height, width), or rows of (x, y), optional
        A few spots that are known, as from tapping, for `GuidedDetector`: dots or scribbles in a
        picture, ImageJ's regions, or points in pixels from the top left. The rest is unknown.
    model : estimator or path, optional
        In place of `DefectDetector`: an outlier detector such as ``IsolationForest``, or a fitted
        or saved classifier of raw pixel tables whose class 0 is sound material.
    photo : path or image of shape (photo_height, photo_width, 3), optional
        A photograph to lay the map over. It is aligned by the paint that shows in both.
    photo_points : path or rows of (x, y, photo_x, photo_y), optional
        Four or more pairs of points, in pixels from the top left, for where too little paint shows.
    pixel_size, diffusivity : float, optional
        In metres and m^2/s, for sizes and depths. A material's name serves for the diffusivity.
    depth : float, optional
        The depth that matters, in metres. The report says whether the recording reaches it, and if
        not, what to change. It needs `diffusivity`.
    thickness : float, optional
        Of a plate, or of the skin over a core, in metres. Where heat is held back everywhere, it
        tells the far side from a delamination. It needs `diffusivity`.
    threshold : float, optional
        That of `DefectDetector`.
    kinds : list of {"gap", "insulating", "conducting", "unknown"}, optional
        The kinds of finding that count; by default all.
    features : {"physics", "curves"}, optional
        What the network learns from, with `labels`; by default "physics".
    tune : bool, default=False
        With `labels`, train a `TunedDetector` in the two-stage network's place.
    trusted : list of str, default=()
        As for `load_model`.
    random_state : int, default=0
    invert_mask : bool, default=False
        Examine what `mask` does not mark.
    max_frames : int, default=600
        As for `prepare_recording`.

    Returns
    -------
    Inspection

    Examples
    --------
    >>> import thermoskl as tk
    >>> tk.inspect_recording(tk.datasets.make_mural((64, 64), 100, random_state=0).recording)
    <Inspection: 3 gaps were found.>
    """
    arguments = dict(locals(), trusted=trusted or None)
    material = Material.named(diffusivity) if isinstance(diffusivity, str | Material) else None
    is_named, diffusivity = isinstance(diffusivity, str), diffusivity_of(diffusivity)
    is_guided = defective is not None or sound is not None
    _check_choice(labels, model, threshold, features, is_guided)
    if tune and (labels is None or features is not None):
        message = "$tune needs $labels, and takes no $features."
        raise ParameterError(message, tune=..., labels=..., features=...)
    kinds = (
        KINDS
        if kinds is None
        else kinds.replace(",", " ").split()
        if isinstance(kinds, str)
        else kinds
    )
    require(len(kinds) > 0 and set(kinds) <= set(KINDS), "kinds", kinds, f"some of {KINDS}")
    needed, far_side = _in_root_seconds(diffusivity, depth=depth, thickness=thickness)
    if model is None and labels is None:
        kind = GuidedDetector if is_guided else DefectDetector
        model = kind(THRESHOLD if threshold is None else threshold)
    elif isinstance(model, str | PathLike):
        model = _require_classifier(tk.load_model(model, trusted))
    if labels is not None:  # before a long read, which a mistake should not wait for
        labels = read_marks(labels, _image_shape(source, options), "labels")
    if is_guided:
        taps = read_taps(defective, sound, _image_shape(source, options))
    picture = Photo.open(photo, photo_points)
    if isinstance(source, PreparedRecording):
        require(mask is None, "mask", mask, "given to prepare_recording, for a prepared recording")
        recording = source
    else:
        recording = prepare_recording(
            source, mask=mask, invert_mask=invert_mask, max_frames=max_frames, **options
        )

    X, held_out, marks, caveats = recording.X, None, None, []
    log.info("Looking for defects" if labels is None else "Training the network")
    analysis = Analysis(recording, device=getattr(model, "device", "cpu"))
    if labels is not None:
        unguided = map_defects(DefectDetector().fit(analysis), analysis, None, None)
        caveats, features = check_labels(labels, unguided, tune), features or "physics"
        model, held_out = _train(analysis, labels, None if tune else features, random_state)
        method = f"{DETECTOR} {TUNED}" if tune else NETWORK.format(FEATURES[features])
    elif isinstance(model, TunedDetector):
        model, method, caveats = _require_classifier(model), f"{DETECTOR} {TUNED}", [UNTESTED]
    elif is_guided:
        # The result's headline states any doubt, so the warning would only repeat it.
        with warnings.catch_warnings(action="ignore", category=DoubtfulRecordingWarning):
            model, method = model.fit(analysis, from_image(taps, X)), f"{DETECTOR} {GUIDED}"
    elif isinstance(model, DefectDetector) and not isinstance(model, GuidedDetector):
        model, method = clone(model).fit(X), f"No labels were used. {DETECTOR}"
    elif hasattr(model, "classes_") or (finds_outliers(model) and hasattr(model, "n_features_in_")):
        method, caveats = "A model that had been trained before was applied.", [UNTESTED]
    else:
        model, method = clone(model).fit(X), f"No labels were used. The detector: {model}."
    if isinstance(model, TunedDetector):  # its own network names, measures and finds planted gaps
        analysis = analysis.with_weights(model.weights_, model.device)
    with collected_warnings() as caught:
        found = map_defects(_require_classifier(model), analysis, pixel_size, diffusivity, kinds)
    log.info("Planting gaps, to see what would have shown")
    part = np.ones_like(found.examined) if recording.mask is None else recording.mask
    found = with_sensitivity(found, model, analysis, part, material, kinds)
    found.sensitivity = found.sensitivity.stating(needed, far_side, is_named)
    if "compressed" in recording.check.kinds:  # planted gaps escape the codec, and true ones do not
        found.sensitivity = found.sensitivity.without_promises()
    # Views are aligned without their surroundings, since a scaffold shifts from one to the next.
    surface, is_object = surface_image(recording.whole), analysis.is_object | ~analysis.seen
    surface[~is_object & (is_object.mean() > 0.5)] = np.nan
    for warning in caught.values():
        warnings.warn(warning, stacklevel=2)
    found.defects["recording"] = found.curves["recording"] = recording.name
    found.defects["time_from_onset"] = found.defects["time"] - zero_time(recording.check)
    heating = recording.check.excitation
    spots = spot_curves(analysis, found.examined, found.found, found.curves, heating)
    found.curves = found.curves.assign(zero=spots.onset, is_flash=spots.is_flash)
    found.defects = with_edit_columns(found.defects)
    if is_guided:
        marks = model.marks_.assign(recording=recording.name)
        caveats = [*contradictions(marks), *credit_taps(found, marks, taps)]
    is_unfamiliar = any(isinstance(each, UnfamiliarCurvesWarning) for each in caught.values())
    return Inspection(
        **vars(found),
        name=recording.name,
        date=str(recording.metadata.get("start_time", "")),
        quantity=quantity(recording.check.unit, is_rise=True),
        heating="" if heating.is_single else str(heating),
        remarks=[*caveats, *recording.faults],
        unjudged="unlike those that the model learnt from" if is_unfamiliar else "",
        guides=[PlacedGuide.cropped(GuideImages.of(analysis.cropped), analysis.box, surface.shape)],
        is_unsteady=analysis.is_unsteady,
        recording=recording,
        surface=surface,
        photos=[picture.align(surface)] if picture else [],
        model=model,
        held_out=held_out,
        spot_curves=[spots],
        marks=marks,
        method=method,
        caveats=caveats,
        is_unfamiliar=is_unfamiliar,
        provenance=trace("inspect_recording", arguments),
    )


def _image_shape(source: Source | PreparedRecording, options: dict[str, Any]) -> tuple[int, int]:
    if isinstance(source, PreparedRecording):
        return source.check.bad_pixels.shape
    return probe(source, **options).image_shape


def _check_choice(labels: Any, model: Any, threshold: Any, features: Any, is_guided: bool) -> None:
    if is_guided and (labels is not None or model is not None):
        message = "$defective and $sound go with neither $labels nor $model."
        raise ParameterError(message, defective=..., sound=..., labels=..., model=...)
    if sum(value is not None for value in (labels, model, threshold)) > 1:
        message = "Give only one of $labels, $model and $threshold."
        raise ParameterError(message, labels=..., model=..., threshold=...)
    if features is not None and labels is None:
        message = "$features is for training, so it needs $labels."
        raise ParameterError(message, features=..., labels=...)


def _in_root_seconds(diffusivity: float | None, **lengths: float | None) -> list[float | None]:
    for name, length in lengths.items():
        if length is not None and diffusivity is None:
            message = f"${name} needs $diffusivity, since a recording shows depth only as a time."
            raise ParameterError(message, **{name: ..., "diffusivity": ...})
    root = np.sqrt(1 if diffusivity is None else check_positive("diffusivity", diffusivity))
    return [None if v is None else check_positive(name, v) / root for name, v in lengths.items()]


def _train(
    analysis: Analysis, labels: np.ndarray, features: str | None, seed: int
) -> tuple[Any, ProtocolResult]:
    """Fit the two-stage network to these ``features``, or with None tune the detector."""
    X = analysis.X
    y = from_image(labels != 0, X).astype(int)
    patches = tk.PatchSplitter().fit_transform(X).index.get_level_values("patch")
    if min(patches[y == label].nunique() for label in (0, 1)) < N_FOLDS:
        raise ParameterError(
            "$labels marks too little, or too much, to train on and to test on: defects and sound "
            f"material must each reach into {N_FOLDS} squares of 10 x 10 pixels.",
            labels=...,
        )
    folds = tk.PatchGroupKFold(N_FOLDS, random_state=seed)
    if features is None:
        with warnings.catch_warnings(action="ignore", category=DoubtfulRecordingWarning):
            held_out = tk.run_protocol(TunedDetector(), analysis, y, cv=folds, random_state=seed)
        return TunedDetector(random_state=seed).fit(analysis, y), held_out
    model = tk.make_stdnn(random_state=seed, features=features)
    # The steps before the networks use no labels, and may need the whole image.
    repair, extract, networks = model[0], model[1], model[2:]
    repaired = repair.fit_transform(X)
    inputs = extract.fit_transform(analysis if features == "physics" else repaired)
    held_out = tk.run_protocol(networks, inputs, y, cv=folds, random_state=seed)
    networks.fit(inputs, y)
    return model, held_out


def _require_classifier(model: Any) -> Any:
    classes = np.asarray(getattr(model, "classes_", [])).tolist()
    if not finds_outliers(model) and (len(classes) < 2 or classes[0] != 0):
        raise ParameterError(
            "$model is no model of defects: that is a fitted classifier whose class 0 is sound "
            "material. Train one with $labels.",
            model=...,
            labels=...,
        )
    return model
