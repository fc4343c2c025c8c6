"""The ``review`` command, which takes a folder of results."""

import webbrowser
from pathlib import Path

import click

import thermoskl as tk
from thermoskl.cli.console import Console


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N",
    help="The port on this computer; by default any free one.",
)  # fmt: skip
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@click.pass_obj
def review(console: Console, folder: Path, port: int, no_browser: bool) -> None:
    """Correct and sign a map, in the browser.

    DIR holds results of inspect or materials. Each edit is kept in DIR at once, and Save makes the
    report and every other file again. The page is served to this computer alone.
    """
    running = None
    with console.attempt():
        running = tk.Review(folder, port=port)
    if running is None:
        return
    try:
        console.say(f"Open {running.url}\nTo end, click Finish there, or press Ctrl-C here.")
        if not no_browser:
            webbrowser.open(running.url)
        running.wait()
    finally:
        running.close()
        saved = f"{folder / 'report.html'} is up to date."
        kept = "Your edits are kept, but are not yet in the report. Review again, and save."
        console.say(saved if running.is_saved else kept)
