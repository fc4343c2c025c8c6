"""The ``thermoskl`` command."""

import gc
from pathlib import Path
from typing import Any

import click

from thermoskl import __version__
from thermoskl.cli import options
from thermoskl.cli.commands import compare, images, info, inspect, materials, thickness
from thermoskl.cli.console import BriefErrors, Console
from thermoskl.cli.planning import plan
from thermoskl.cli.review import review
from thermoskl.workflow.startup import spare_the_collector


@click.group(
    cls=BriefErrors,
    commands=[compare, images, info, inspect, materials, plan, review, thickness],
    invoke_without_command=True,
    subcommand_metavar="COMMAND ...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="thermoskl")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
@click.pass_context
def main(context: click.Context, debug: bool) -> None:
    """From a thermal camera's file to a report on defects, thickness or types of glass.

    A RECORDING is a camera file, an export, or a folder or zip with a file per frame. To see what
    comes out, run: thermoskl demo -o demo
    """
    context.obj.debug = debug
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


@main.result_callback()
@click.pass_obj
def _exit(console: Console, *_: Any, **__: Any) -> None:
    if status := 1 if console.has_failed else console.status:
        raise click.exceptions.Exit(status)


@main.command("demo")  # a function of that name would clash with the module
@options.output
@options.seed
@click.pass_obj
def _demo(console: Console, output: Path, overwrite: bool, random_state: int) -> None:
    """Run both jobs on a simulated mural and window, offline."""
    from thermoskl.cli.demo import run_demo

    with console.attempt():
        run_demo(output, overwrite, random_state, console)


def run() -> None:
    """Run the command as a process of its own."""
    spare_the_collector()
    try:
        main(prog_name="thermoskl")
    finally:
        gc.freeze()
