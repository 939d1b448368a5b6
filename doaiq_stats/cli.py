"""The `doaiq` command. Each command imports what it needs, so that `--help` is instant."""

from pathlib import Path
from typing import Annotated

import typer

from doaiq_stats._core.errors import DoaiqError

app = typer.Typer(
    help="Measure how good an AI algorithm is, and how sure you can be.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Folder = Annotated[Path, typer.Argument(help="The study's folder.", metavar="DIR")]


@app.command()
def study(
    preset: Annotated[str, typer.Option(help="Which study of the mislabel detector.")] = "quick",
    out: Annotated[
        Path | None, typer.Option(help="Its folder; doaiq-PRESET by default.", metavar="DIR")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(help="Worker processes; one a core by default.", metavar="N")
    ] = None,
) -> None:
    """Run a ready-made study and write its report. Run it again to resume."""
    from doaiq_stats.workflows.presets import preset_study, report_study

    chosen = preset_study(preset, out or f"doaiq-{preset}")
    typer.echo(f"{chosen.status()['pending']:,} runs to do in {chosen.folder}", err=True)
    chosen.run(jobs=jobs)
    typer.echo(f"{chosen.notes()[0]} Writing the report.", err=True)
    typer.echo(report_study(chosen))


@app.command()
def status(folder: Folder) -> None:
    """Show a study's progress and failures, also while it runs."""
    from doaiq_stats.study import Study

    typer.echo(Study.open(folder).summary())


@app.command()
def report(
    folder: Folder,
    out: Annotated[Path | None, typer.Option(help="DIR/report.html by default.")] = None,
) -> None:
    """Write the report on a study's finished runs."""
    from doaiq_stats.study import Study
    from doaiq_stats.workflows.presets import report_study

    typer.echo(report_study(Study.open(folder), out))


def main() -> None:
    """Run the command, and show an expected error as its message alone."""
    try:
        app()
    except (DoaiqError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(1) from None
