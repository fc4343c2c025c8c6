"""The commands that take recordings. Each imports its job only when it runs, so help is quick."""

from pathlib import Path
from typing import Any

import click

from thermoskl.cli import options
from thermoskl.cli.console import Console
from thermoskl.cli.options import FILE, RECORDING, Quantity, check_single, check_values, given
from thermoskl.io.checksums import checksums_ahead
from thermoskl.workflow.startup import import_scikit_learn

METHODS = ("frames", "ppt", "lock-in", "pct", "tsr", "dac", "statistics")

Paths = tuple[Path, ...]


def _start_job(recordings: Paths) -> None:
    """Import scikit-learn, and meanwhile start on a lone recording's checksum."""
    if len(recordings) == 1:
        click.get_current_context().with_resource(checksums_ahead(recordings))
    import_scikit_learn()


@click.command()
@options.recordings
@options.output
@click.option(
    "--defective", type=FILE, multiple=True,
    help="Spots that are known to be defective, as from tapping: dots or scribbles in a picture, "
    "ImageJ ROIs, or a CSV file with rows of x, y in pixels. What is not marked is unknown.",
)  # fmt: skip
@click.option(
    "--sound", type=FILE, multiple=True, help="Spots that are known to be sound, in the same way."
)
@click.option(
    "--labels", type=FILE, multiple=True,
    help="A picture or ImageJ ROI that marks all the defects. Trains the two-stage network, "
    "reports its held-out scores, and saves it as model.skops.",
)  # fmt: skip
@click.option(
    "--features", type=click.Choice(["physics", "curves"]),
    help="What the network learns from: physics (the default) carries over to other objects; "
    "curves, as published, serves only this one.",
)  # fmt: skip
@click.option(
    "--tune", is_flag=True,
    help="With --labels, train the detector itself further. It takes a few minutes, and its "
    "model serves other objects of the same construction.",
)  # fmt: skip
@click.option("--model", type=FILE, help="Apply a model that --labels or save_model has saved.")
@click.option(
    "--trust", "trusted", multiple=True, metavar="TYPE",
    help="A further type that the model may hold, as its error names it. Only for a file whose "
    "source you trust.",
)  # fmt: skip
@click.option(
    "--threshold", type=Quantity("Give a positive number, such as 4."),
    help="With no labels or model: how much evidence a defect needs; 5.5 by default. Lower "
    "finds fainter defects, and more false ones.",
)  # fmt: skip
@click.option(
    "--kinds", metavar="KIND,...",
    help="The kinds of finding that count: gap, insulating, conducting, unknown. All by default.",
)  # fmt: skip
@click.option(
    "--diffusivity", metavar="MM2/S", type=options.DIFFUSIVITY,
    help="The material's thermal diffusivity, for depths. Plaster has about 0.5.",
)  # fmt: skip
@options.material
@options.depth
@click.option(
    "--thickness", metavar="MM", type=Quantity("Give millimetres, such as 4.", 0.02, 1000),
    help="Of a plate, or of the skin over a core. Where heat is held back everywhere, it tells the "
    "far side from a delamination. It needs --diffusivity.",
)  # fmt: skip
@click.option("--stitch", is_flag=True, help="Join overlapping views of one object into one map.")
@click.option(
    "--offsets", type=FILE,
    help="For views that share no detail: a CSV file with rows of view, x, y, the place of each "
    "view's top left corner in pixels.",
)  # fmt: skip
@click.option(
    "--points", type=FILE,
    help="Or the same spots in two views, as rows of view, x, y, other_view, other_x, other_y.",
)  # fmt: skip
@options.defect_limits
@options.jobs
@options.photo
@options.reporting
@options.reading
@click.pass_obj
def inspect(console: Console, recordings: Paths, output: Path, **values: Any) -> None:
    """Find buried defects, with no labels needed.

    Writes DIR/report.html, with the maps and the table of defects beside it. Several recordings
    each get a folder inside DIR and a row in DIR/index.html, unless --stitch, which also takes
    folders of results.
    """
    check_values(values, len(recordings))
    options.check_depths(values)
    if len({"labels", "model", "threshold"} & set(given(values))) > 1:
        raise click.UsageError("Give only one of --labels, --model and --threshold.")
    if (values["defective"] or values["sound"]) and (values["labels"] or values["model"]):
        raise click.UsageError("--defective and --sound go with neither --labels nor --model.")
    if values["features"] and not values["labels"]:
        raise click.UsageError("--features is for training, so it needs --labels.")
    if values["tune"] and (values["features"] or not values["labels"]):
        raise click.UsageError("--tune needs --labels, and takes no --features.")
    if values["stitch"]:
        check_single(values, "photo", "photo_points")
        if set(options.LIMITS) & set(given(values)):
            raise click.UsageError("Limits judge each recording alone, so leave out --stitch.")
    elif values["offsets"] or values["points"]:
        raise click.UsageError("--offsets and --points place views, so they need --stitch.")
    _start_job(recordings)
    from thermoskl.cli.jobs import run_batch, run_job

    if not values["stitch"]:
        return run_batch(inspect, console, recordings, output, values)
    with console.attempt():
        run_job(inspect, console, recordings, output, values)


@click.command()
@options.recordings
@options.output
@click.option(
    "--clusters", "-k", "--n-clusters", "n_clusters", type=click.IntRange(min=1), metavar="N",
    help="The number of glass types; by default it is chosen from the data.",
)  # fmt: skip
@click.option("--separately", is_flag=True, help="The recordings show different windows.")
@click.option(
    "--panes", type=FILE, multiple=True,
    help="An earlier run's pane-outlines.png, after your corrections.",
)  # fmt: skip
@click.option(
    "--cold", type=click.Path(exists=True, path_type=Path), multiple=True,
    help="A recording or still of the cold window, if RECORDING has no cold frames.",
)  # fmt: skip
@options.jobs
@options.photo
@options.reporting
@options.reading
@click.pass_obj
def materials(console: Console, recordings: Paths, output: Path, **values: Any) -> None:
    """Map the types of glass in a leaded window.

    Writes DIR/report.html, with the map and the table of panes beside it. Several recordings are
    taken as parts of one window, and share a report and their types, unless --separately.
    """
    check_values(values, len(recordings))
    is_one_window = not values.pop("separately") and len(recordings) > 1
    if values["cold"] and is_one_window:
        raise click.UsageError("--cold serves one recording at a time: add --separately.")
    _start_job(recordings)
    from thermoskl.cli.jobs import run_batch, run_job

    if not is_one_window:
        return run_batch(materials, console, recordings, output, values)
    with console.attempt():
        run_job(materials, console, recordings, output, values)


@click.command()
@options.recordings
@click.option(
    "--max-rise", type=options.RISE, metavar="K",
    help="Say whether the hottest spot warmed by more, and how far to turn the lamps down. The "
    "exit status is 3 if it did, and 4 if that cannot be told.",
)  # fmt: skip
@options.depth
@click.option(
    "--diffusivity", metavar="MM2/S", type=options.DIFFUSIVITY,
    help="The material's thermal diffusivity, for --depth. Plaster has about 0.5.",
)  # fmt: skip
@options.material
@options.area
@options.reading
@click.pass_obj
def info(console: Console, recordings: Paths, **values: Any) -> None:
    """Say what is in a file, and what is wrong with it."""
    check_values(values, len(recordings))
    check_single(values, "mask")
    options.check_depths(values)
    names = ("depth", "diffusivity", "material", "pixel_size", "mask", "invert_mask")
    sight = given({name: values.pop(name) for name in names})
    if sight and "depth" not in sight:
        raise click.UsageError(f"--{next(iter(sight)).replace('_', '-')} is for --depth.")
    from thermoskl.cli.description import describe_file, describe_reach, exit_status

    verdicts = []
    for path in recordings:
        with console.attempt(path):
            text, verdict, read = describe_file(path, **given(values))
            console.say(text if sight else text + "\n")
            verdicts.append(verdict)
            if sight:
                reading = given(values | {"max_rise": None})
                console.say(f"  {describe_reach(path, read, sight, reading)}\n")
    console.status = exit_status(verdicts)


@click.command()
@options.recordings
@options.output
@click.option(
    "--diffusivity", metavar="MM2/S", type=options.DIFFUSIVITY,
    help="Through the plate. Carbon laminates have about 0.4, stainless steel 4, mild steel 12.",
)  # fmt: skip
@options.material
@click.option(
    "--nominal", metavar="MM", type=Quantity("Give millimetres, such as 2.5.", 0.02, 1000),
    help="The thickness that the plate should have, for the loss. Without --diffusivity, over half "
    "of the plate is taken to have it, and no limit is judged.",
)  # fmt: skip
@click.option(
    "--pulse-duration", metavar="S", type=Quantity("Give seconds, such as 5."),
    help="The length of a long pulse that was not filmed; by default it is fitted.",
)  # fmt: skip
@options.thickness_limit
@options.jobs
@options.title
@options.area
@options.reading
@click.pass_obj
def thickness(console: Console, recordings: Paths, output: Path, **values: Any) -> None:
    """Map a plate's thickness, and its loss.

    Writes DIR/report.html, with the maps and the table of thin areas beside it. Several recordings
    each get a folder inside DIR and a row in DIR/index.html.
    """
    check_values(values, len(recordings))
    if not (values["diffusivity"] or values["material"] or values["nominal"]):
        raise click.UsageError("Give --diffusivity, --nominal or both; --material sets the first.")
    _start_job(recordings)
    from thermoskl.cli.jobs import run_batch

    run_batch(thickness, console, recordings, output, values)


@click.command()
@options.recordings
@options.output
@click.option(
    "--method", "methods", type=click.Choice(METHODS, case_sensitive=False), multiple=True,
    help="Repeat it for several; by default all that suit the heating.",
)  # fmt: skip
@click.option(
    "--frequency", "frequencies", metavar="HZ", type=Quantity("Give hertz."), multiple=True,
    help="For PPT or lock-in. Repeat it for several; by default PPT's ten lowest, or the lamps'.",
)  # fmt: skip
@click.option(
    "--time", "times", metavar="S", type=Quantity("Give seconds after the onset."), multiple=True,
    help="After the onset, for the frames, TSR and DAC. Repeat it for several; by default 30.",
)  # fmt: skip
@click.option(
    "--components", "n_components", type=click.IntRange(min=1), metavar="N",
    help="Of PCT; 5 by default.",
)  # fmt: skip
@click.option(
    "--labels", type=FILE, multiple=True,
    help="A picture or ImageJ ROI that marks the defects, for contrast-to-noise.csv.",
)  # fmt: skip
@options.jobs
@options.area
@options.reading
@click.pass_obj
def images(console: Console, recordings: Paths, output: Path, **values: Any) -> None:
    """Write PPT, PCT, TSR, DAC and lock-in images for ImageJ.

    Writes a 32-bit TIFF stack for each kind of image, and lists their slices in DIR/images.csv.
    Several recordings each get a folder inside DIR and a row in DIR/index.html.
    """
    check_values(values, len(recordings))
    _start_job(recordings)
    from thermoskl.cli.jobs import run_batch

    run_batch(images, console, recordings, output, values)


@click.command()
@click.argument("before", type=RECORDING)
@click.argument("after", type=RECORDING)
@options.output
@click.option(
    "--points", type=FILE,
    help="Where too little paint shows: a CSV file with rows of x, y, after_x, after_y.",
)  # fmt: skip
@click.option(
    "--offset", type=float, nargs=2, metavar="X Y",
    help="In place of points: where AFTER's top left corner lies in BEFORE, in pixels. Give 0 0 if "
    "the camera has not moved.",
)  # fmt: skip
@options.photo
@options.reporting
@options.reading
@click.pass_obj
def compare(console: Console, before: Path, after: Path, output: Path, **values: Any) -> None:
    """Tell which defects are new, gone, grown or shrunk.

    BEFORE and AFTER are recordings, or folders of results from inspect, with or without --stitch.
    Writes DIR/report.html, with the map and the table of changes beside it.
    """
    check_single(values, "photo", "photo_points")
    check_values(values, 2)
    from thermoskl.cli.jobs import run_job

    with console.attempt():
        run_job(compare, console, (before, after), output, values)
