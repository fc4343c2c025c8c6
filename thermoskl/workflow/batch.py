"""Running one job on many recordings, each with a folder of its own, and summing them up."""

import gc
import logging
import os
import shutil
import traceback
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import thermoskl as tk
from thermoskl.core.errors import ParameterError, collected_warnings
from thermoskl.core.interrupts import reliable_interrupts
from thermoskl.core.parameters import check_integer
from thermoskl.core.recording import Recording
from thermoskl.io.atomic import (
    check_folder,
    remove_results,
    staging_folder,
    write_files,
    written_files,
)
from thermoskl.preprocessing.decimation import Source, source_name
from thermoskl.report.index import CANNOT_TELL, sketch
from thermoskl.workflow import summary
from thermoskl.workflow.acceptance import Limits
from thermoskl.workflow.provenance import as_batch, input_files, paths_among, short_names
from thermoskl.workflow.result import PAGE, Result
from thermoskl.workflow.summary import Batch
from thermoskl.workflow.workers import count_workers, map_workers

JOBS = {
    "inspect": "inspect_recording",
    "thickness": "map_thickness",
    "materials": "map_materials",
    "images": "compute_images",
}
CRASHED = "Its process was ended, most likely for lack of memory. Lower $max_frames."
INTERRUPTED = "The batch was interrupted before this recording was done."
# A file in each recording's folder that holds the folder's name. It tells a batch's folders from
# renamed copies of them, and from those of other runs.
MARKER = ".thermoskl-batch"

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """What is kept of one recording's run. The result itself is too large to keep."""

    row: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    sketch: str = ""
    page: Path | None = None
    warnings: list[Warning] = field(default_factory=list)
    error: Exception | None = None


def process_batch(
    sources: Iterable[Source],
    folder: str | os.PathLike[str],
    job: str = "inspect",
    *,
    max_defect_size: float | None = None,
    max_total_area: float | None = None,
    min_thickness: float | None = None,
    each: Mapping[str, Sequence[Any]] | None = None,
    title: str | None = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    **arguments: Any,
) -> Batch:
    """Write a report for each recording, and ``summary.csv`` and ``index.html`` for them all.

    A recording that fails gets a row with its error, and the others go on. With a limit, each part
    is judged "accept", "reject" or "cannot tell"; one that could not be judged is never accepted.

    Parameters
    ----------
    sources : iterable of paths or Recordings
    folder : path
        Each recording gets a folder inside it.
    job : {"inspect", "thickness", "materials", "images"}, default="inspect"
        Runs `inspect_recording`, `map_thickness`, `map_materials` or `compute_images`.
    max_defect_size, max_total_area : float, optional
        For "inspect" with a ``pixel_size``: the greatest length of a defect, in metres, and the
        greatest area of all together, in square metres.
    min_thickness : float, optional
        For "thickness", in metres.
    each : dict of lists, optional
        Arguments with a value for each source, such as ``{"mask": ["a.png", "b.png"]}``.
    title : str, optional
    overwrite : bool, default=False
        Remove all of an earlier batch's results, just before the first new one is saved.
    n_jobs : int, optional
        How many recordings to run at once. By default, as many as cores and free memory allow.
        Under another joblib backend, such as Dask's, they run on its workers: see :doc:`/dask`.
    **arguments
        For the job's function.

    Returns
    -------
    Batch

    Examples
    --------
    >>> import tempfile
    >>> import thermoskl as tk
    >>> wall = tk.datasets.make_mural((64, 64), 100, random_state=0)
    >>> sources, side = [wall.recording, "lost.h5"], wall.pixel_size
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     batch = tk.process_batch(sources, folder, max_defect_size=0.02, pixel_size=side)
    >>> batch.summary[["status", "verdict"]]
       status      verdict
    0    done       reject
    1  failed  cannot tell
    """
    sources = [sources] if isinstance(sources, str | os.PathLike | Recording) else list(sources)
    if not sources:
        raise ParameterError("$sources holds no recording.", sources=...)
    if job not in JOBS:
        raise ParameterError(f"$job is unknown. Choose from {', '.join(JOBS)}.", job=job)
    each = each or {}
    for name, listed in each.items():
        if isinstance(listed, str) or len(listed) != len(sources):
            raise ValueError(f"each[{name!r}] must list a value for each of the sources.")
    own = [arguments | {name: each[name][n] for name in each} for n in range(len(sources))]
    limits = Limits(max_defect_size, max_total_area, min_thickness)
    for values in own:
        limits.check(job, values.get("pixel_size"))
    function = getattr(tk, JOBS[job])
    calls = [partial(function, source, **v) for source, v in zip(sources, own, strict=True)]
    if limits:
        calls = [partial(_with_limits, call, job, limits) for call in calls]
    inputs = [path for values in [{"sources": sources}, *own] for path in paths_among(values)]
    plan = Plan(Path(folder).expanduser(), limits, title, overwrite, inputs)
    return plan.run(sources, calls, count_workers(sources, arguments) if n_jobs is None else n_jobs)


def _with_limits(call: Callable[[], Any], job: str, limits: Limits) -> Any:
    """Return a call's result, with a command that repeats the verdict too."""
    result = call()
    result.provenance.command = as_batch(result.provenance.command, job=job, **vars(limits))
    return result


@dataclass
class Plan:
    """What a batch's runs share. ``inputs`` are all that they read, and are never replaced."""

    folder: Path
    limits: Limits
    title: str | None
    overwrite: bool
    inputs: list[Path]
    index: str = field(init=False)  # the name that the batch's page will have

    def run(
        self,
        sources: Sequence[Source],
        calls: Sequence[Callable[[], Any]],
        n_jobs: int,
        explain: Callable[[Any], str] = str,
        show: Callable[[str, Outcome], None] = lambda name, outcome: None,
    ) -> Batch:
        """Make and save each call's result, ``show`` its outcome, and write the summary."""
        if n_jobs != -1:
            check_integer("n_jobs", n_jobs, 1)
        check_folder(self.folder, [], self.overwrite)
        inputs = input_files(path.expanduser() for path in self.inputs) if self.overwrite else []
        self.index = summary.free_names(self.folder, self.overwrite)[0]
        batch, folders = Batch(self.limits), self._folders(sources)
        short = short_names([Path(each) for each in sources if not isinstance(each, Recording)])
        names = [source_name(s) if isinstance(s, Recording) else short[Path(s)] for s in sources]
        try:
            with (
                reliable_interrupts() as check_interrupt,
                staging_folder(self.folder) as staging,
                closing(self._outcomes(calls, folders, staging, n_jobs)) as outcomes,
            ):
                for number, outcome in enumerate(outcomes):
                    check_interrupt()
                    if self.overwrite and number == 0:
                        self._remove_earlier(folders, inputs)
                    self._move_in(outcome, folders[number], inputs)
                    batch.sketches.append("" if outcome.error else outcome.sketch)
                    batch.rows.append(self._row(names[number], outcome, explain))
                    with warnings.catch_warnings():  # or a repeated warning would not be shown
                        for warning in outcome.warnings:
                            warnings.warn(warning, stacklevel=3)
                    show(source_name(sources[number]), outcome)
        finally:
            if batch.rows:
                unfinished = Outcome(error=ValueError(INTERRUPTED))
                for name in names[len(batch.rows) :]:
                    batch.rows.append(self._row(name, unfinished, str))
                batch.sketches += [""] * (len(names) - len(batch.sketches))
                batch._write(self.folder, self.title)
        return batch

    def _outcomes(
        self, calls: Sequence[Callable[[], Any]], folders: list[Path], staging: Path, n_jobs: int
    ) -> Generator[Outcome, None, None]:
        """Run the calls. They save to ``staging``, since an interrupt kills workers outright."""
        attempt, tasks = partial(self._attempt, staging), list(zip(calls, folders, strict=True))
        if n_jobs > 1:
            log.info("Running %d at a time", n_jobs)
        for outcome in map(attempt, tasks) if n_jobs == 1 else map_workers(attempt, tasks, n_jobs):
            yield outcome or Outcome(error=ParameterError(CRASHED, max_frames=...))

    def _attempt(self, staging: Path, task: tuple[Callable[[], Any], Path]) -> Outcome:
        call, folder = task
        with reliable_interrupts():
            gc.collect()  # the last recording may live on in its figures' reference cycles
        with collected_warnings() as caught:
            try:
                check_folder(folder, [PAGE], self.overwrite)
                outcome = self._save(call(), staging / folder.name)
            except Exception as error:
                error.add_note(traceback.format_exc())  # a traceback cannot leave a worker
                traceback.clear_frames(error.__traceback__)  # or the recording stays in memory
                outcome = Outcome(error=error)
        outcome.warnings = list(caught.values())
        return outcome

    def _save(self, result: Any, folder: Path) -> Outcome:
        log.info("Writing the report")
        title = {"title": self.title} if self.title and hasattr(result, "_report") else {}
        shutil.rmtree(folder, ignore_errors=True)  # a worker that crashed may have staged some
        row = {"finding": result.headline, **summary.figures(result)}
        if self.limits:
            verdict = self.limits.verdict(result)
            row["verdict"], row["reason"] = verdict.outcome, verdict.reason
        if isinstance(result, Result):
            result._limits, result._index = self.limits, f"../{self.index}"
        page = result.save(folder, **title)
        row["remarks"] = " ".join(result.recording.faults) if hasattr(result, "recording") else ""
        picture = sketch(result.examined, result.found) if hasattr(result, "found") else ""
        return Outcome(row, str(result), picture, page)

    def _remove_earlier(self, folders: list[Path], inputs: list[Path]) -> None:
        """Remove the summary, the results of earlier batches, and any in the new ``folders``."""
        markers = self.folder.glob(f"*/{MARKER}")
        earlier = [m.parent for m in markers if m.read_bytes() == os.fsencode(m.parent.name)]
        for folder in [self.folder, *earlier, *folders]:
            remove_results(folder, inputs)

    def _move_in(self, outcome: Outcome, folder: Path, inputs: list[Path]) -> None:
        """Move a recording's results from where they were staged to their folder."""
        if page := outcome.page:
            names = [page.name, *written_files(page.parent)]
            files: Any = {name: page.with_name(name).replace for name in names}
            files[MARKER] = partial(Path.write_bytes, data=os.fsencode(folder.name))
            try:
                write_files(files, folder, self.overwrite, inputs)
                outcome.page = folder / page.name
            except (OSError, ValueError) as error:
                outcome.error = error

    def _row(self, name: str, outcome: Outcome, explain: Any) -> dict[str, Any]:
        row = {"recording": name, "status": "failed" if outcome.error else "done"}
        if outcome.error or not outcome.page:
            unjudged = {"verdict": CANNOT_TELL, "reason": "It failed."} if self.limits else {}
            return row | unjudged | {"error": explain(outcome.error) or repr(outcome.error)}
        row["report"] = outcome.page.relative_to(self.folder).as_posix()
        remarks = outcome.row["remarks"]
        news = [explain(each) for each in outcome.warnings if str(each) not in remarks]
        return row | outcome.row | {"remarks": " ".join([remarks, *news]).strip()}

    def _folders(self, sources: Sequence[Source]) -> list[Path]:
        """Name a folder after each recording, unlike the others even where case is ignored."""
        taken, folders = {summary.PAGE.format(""), summary.TABLE.format("")}, []
        for source in sources:
            name = stem = Path(source_name(source)).stem.strip(". ") or "recording"
            number = 1
            while name.casefold() in taken:
                number += 1
                name = f"{stem}-{number}"
            taken.add(name.casefold())
            folders.append(self.folder / name)
        return folders
