"""The description of a file that the ``info`` command prints."""

from pathlib import Path
from typing import Any

import numpy as np

import thermoskl as tk
from thermoskl.cli.console import explain
from thermoskl.cli.options import TO_SI
from thermoskl.core.errors import collected_warnings
from thermoskl.preprocessing.decimation import (
    Decimated,
    probe,
    read_decimated,
    require_usable,
    source_name,
)
from thermoskl.preprocessing.quality import FLAGGED, RecordingCheck
from thermoskl.preprocessing.rise_check import CANNOT_TELL, EXCEEDED, RiseCheck, measure_rise
from thermoskl.report import wording
from thermoskl.workflow.startup import import_scikit_learn

NO_FAULTS = "No faults found in the frames."
NOT_JUDGED = "Cannot tell whether it kept to the limit."


def describe_file(
    path: Path, max_frames: int, max_rise: float | None = None, **options: Any
) -> tuple[str, str | None, Decimated | None]:
    """Say what a file holds and what is wrong with it, even if it has no times or one frame.

    Also return the verdict on its rise, if there is a limit, and its frames, if they have times.
    """
    with collected_warnings() as caught:
        info = probe(path, **options)
        is_timed = info.has_times or "frame_rate" in options
        rate: dict[str, Any] = {} if is_timed else {"frame_rate": 1}
        read = read_decimated(path, info, max_frames, **options, **rate)
    problems = list(map(explain, caught.values()))
    recording, check, n_frames, *_ = read
    height, width = recording.image_shape
    facts = {"Frames": f"{n_frames:,} of {width} x {height} pixels"}
    if not is_timed:
        problems.append("It holds no times: pass --frame-rate. Any seconds above stand for frames.")
    elif span := np.ptp(recording.times):
        hertz = wording.number((n_frames - 1) / span)
        facts["Duration"] = f"{wording.number(span)} s, at {hertz} Hz on average"
    unit = {"degC": "°C", None: "(no unit given)"}.get(recording.unit, recording.unit)
    low, high = (extreme.reduce(recording.frames, axis=None) for extreme in (np.fmin, np.fmax))
    facts["Values"] = f"{wording.number(float(low), 4)} to {wording.number(float(high), 4)} {unit}"
    verdict, closing = (CANNOT_TELL, [NOT_JUDGED]) if max_rise else (None, [])
    try:
        require_usable(read)
        problems += [f"{finding.problem}." for finding in check.findings]
        rise = measure_rise(read, max_rise)
        facts |= wording.heating_facts(check) | {"Peak rise": rise.rises}
        verdict, closing = rise.verdict, [rise.advice or _without_limit(rise, check)]
    except ValueError as error:
        problems.append(explain(error))
        flagged = {kind for kind, _ in FLAGGED.values()}
        problems += [f"{each.problem}." for each in check.findings if each.kind in flagged]
    if read.pulses:
        ranges = " or ".join(f"--frame-range {start} {stop}" for start, stop in read.pulses[:6])
        problems.append(f"TSR, DAC, thickness and materials need one pulse: pass {ranges}.")
    facts |= wording.metadata_facts(recording.metadata)
    column = max(map(len, facts)) + 2
    lines = [f"{name + ':':<{column}}{' '.join(text.split())}" for name, text in facts.items()]
    lines += ["Problems:", *(f"- {text}" for text in problems)] if problems else [NO_FAULTS]
    return "\n  ".join([source_name(path), *lines, *closing]), verdict, read if is_timed else None


def exit_status(verdicts: list[str | None]) -> int:
    """Return the status for the worst of some verdicts on the rise."""
    return 3 if EXCEEDED in verdicts else 4 if CANNOT_TELL in verdicts else 0


def _without_limit(rise: RiseCheck, check: RecordingCheck) -> str:
    remark = "Whether the rise is safe for the object is not judged without --max-rise."
    if not check.noise > 0:
        return remark
    whose, size = (
        ("spot's", rise.hottest) if check.excitation.is_local else ("typical", rise.typical)
    )
    return f"The {whose} rise is {wording.number(size / check.noise, 2)} times the noise. {remark}"


def describe_reach(
    path: Path, read: Decimated | None, sight: dict[str, Any], options: dict[str, Any]
) -> str:
    """Say whether a recording reaches a depth. ``sight`` holds the options for that, as given."""
    import_scikit_learn()  # which a plain description does without
    from thermoskl.preprocessing.prepare import prepare_frames
    from thermoskl.report.sensitivity import promise, reach_of_needed

    arguments = {name: v / TO_SI[name] if name in TO_SI else v for name, v in sight.items()}
    arguments["diffusivity"] = arguments.pop("material", None) or arguments["diffusivity"]
    arguments["mask"] = sight.get("mask", [None])[0]
    with collected_warnings():  # the description has named them
        # Under a mask, the heating is judged anew, and with it which frames may be averaged.
        source: Any = path if read is None or arguments["mask"] else prepare_frames(read, path)
        found = tk.inspect_recording(source, **arguments, **options)
    if found.doubt:
        return f"{found.headline} {reach_of_needed(found)}"
    return f"{reach_of_needed(found)} {promise(found)}".strip()
