"""The command line. Each command imports its work when it runs, so that `--help` is quick."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from unflip import __version__
from unflip._cells.conventions import DateOrder, DecimalMark
from unflip.app.options import AuditOptions, Source, Spellings
from unflip.app.terminal import say

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing Rich would double the time to `--help`
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A CSV, TSV, xlsx, Parquet or JSON Lines file.")
]
Sheet = Annotated[str | None, _option("NAME", "The workbook's sheet.")]
Encoding = Annotated[str | None, _option("NAME", "The text's encoding, if it is misread.")]
Decimal = Annotated[DecimalMark | None, typer.Option(help="The decimal mark, if it is unclear.")]
Dates = Annotated[DateOrder | None, typer.Option(help="How to read 01/02/2024, if it is unclear.")]


def _show_version(is_asked: bool) -> None:
    if is_asked:
        say(f"unflip {__version__}")
        raise typer.Exit


@app.callback()
def _commands(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find out how a table's labels are wrong, and train as if they were right."""


@app.command()
def audit(
    file: File,
    label: Annotated[str, _option("COLUMN", "The labels to audit.")],
    verified: Annotated[str | None, _option("COLUMN", "True labels, where known.")] = None,
    answers: Annotated[list[Path] | None, _option("FILE", "A filled-in review.xlsx.")] = None,
    ignore: Annotated[list[str] | None, _option("COLUMN", "Do not learn from this.")] = None,
    use: Annotated[list[str] | None, _option("COLUMN", "Learn from this, though left out.")] = None,
    group: Annotated[str | None, _option("COLUMN", "Keep rows that share this together.")] = None,
    probabilities: Annotated[
        Path | None, _option("FILE", "Your own model's held-out probabilities: a table or .npy.")
    ] = None,
    embed: Annotated[
        str | None, _option("MODEL", "A sentence-embedding model for text: hub name or folder.")
    ] = None,
    spellings: Annotated[
        Spellings | None, typer.Option(help="Whether labels such as a and A are one class.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    dates: Dates = None,
    out: Annotated[Path | None, _option("FOLDER", "Where to write. [default: FILE-unflip]")] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="The seed.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print summary.json instead.")] = False,
) -> None:
    """Find the wrong labels in a table. Write a report, a review list and a model."""
    with _plain_errors():
        if probabilities and (embed or group or use):
            raise ValueError(
                "With --probabilities nothing is learned: drop --embed, --group, --use."
            )
        from unflip.app.audit import run_audit

        source = Source(file, sheet, encoding, decimal, dates)
        options = AuditOptions(
            source=source,
            label=label,
            out=out or Path(f"{source.stem}-unflip"),
            verified=verified,
            answers=tuple(answers or ()),
            ignore=tuple(ignore or ()),
            use=tuple(use or ()),
            group=group,
            probabilities=probabilities,
            embed=embed,
            spellings=spellings,
            seed=seed,
        )
        outcome = run_audit(options)
    say(*(json.dumps(outcome.summary, indent=2).splitlines() if as_json else outcome.lines))


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.unflip from an audit.")],
    file: File,
    label: Annotated[str | None, _option("COLUMN", "Labels to check against the model.")] = None,
    out: Annotated[
        Path | None, _option("FILE", "A .csv, .tsv or .parquet file. [default: FILE-predicted]")
    ] = None,
    embed: Annotated[
        str | None, _option("MODEL", "Where to get the embedding model, if it is not at hand.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Predict the true class of each row in a new table."""
    with _plain_errors():
        from unflip.app.predict import run_predict

        say(*run_predict(model, Source(file, sheet, encoding, decimal, dates), label, out, embed))


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")] = Path(
        "unflip-demo"
    ),
) -> None:
    """Audit digits with spoilt labels, and compare with the truth."""
    with _plain_errors():
        from unflip.app.demo import run_demo

        run_demo(out)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """End with a short message and status 2, not a traceback."""
    try:
        yield
    except (ValueError, TypeError, OSError, MemoryError) as error:
        message = str(error) or "There is not enough memory."
        if isinstance(error, OSError) and error.strerror:
            path = error.filename2 or error.filename
            message = f"{error.strerror}: {path}" if path else error.strerror
        say(f"Error: {message}", file=sys.stderr)
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        say("Stopped. Earlier results are as they were.", file=sys.stderr)
        raise typer.Exit(130) from None


def main() -> None:
    """Run the command on the process's arguments."""
    app(prog_name="unflip")
