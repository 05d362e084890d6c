"""The command line. Each command imports its work when it runs, so that `--help` is quick."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from unflip import __version__
from unflip._cells.conventions import DateOrder, DecimalMark
from unflip.app.options import Assumption, AuditOptions, Source, Spellings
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


class _BareEmbed(TyperCommand):
    """Lets `--embed` stand without a model's name, which Typer has no way to declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Give a bare `--embed` the name that stands for the default model."""
        pairs = zip(args, [*args[1:], "-"], strict=False)
        named = ["--embed=auto" if a == "--embed" and b.startswith("-") else a for a, b in pairs]
        return super().parse_args(ctx, named)


_FILE_HELP = "A table (CSV, xlsx, Parquet, JSON), or a folder of pictures with a subfolder a class."
File = Annotated[Path, typer.Argument(metavar="FILE", help=_FILE_HELP)]
Sheet = Annotated[str | None, _option("NAME", "The workbook's sheet.")]
Encoding = Annotated[str | None, _option("NAME", "The text's encoding, if it is misread.")]
Decimal = Annotated[DecimalMark | None, typer.Option(help="The decimal mark, if it is unclear.")]
Dates = Annotated[DateOrder | None, typer.Option(help="How to read 01/02/2024, if it is unclear.")]
Header = Annotated[
    bool | None,
    typer.Option(help="Whether the first row names the columns, if unclear.", show_default=False),
]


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


@app.command(cls=_BareEmbed)
def audit(
    file: File,
    label: Annotated[
        list[str] | None, _option("COLUMN", "The labels to audit. Repeat it for each labeller.")
    ] = None,
    labeller: Annotated[
        str | None, _option("COLUMN", "Who gave the label, in a table with a row for each vote.")
    ] = None,
    item: Annotated[
        str | None,
        typer.Option("--id", metavar="COLUMN", help="Which item a row or a vote is about."),
    ] = None,
    unlabelled: Annotated[
        list[str] | None, _option("VALUE", "A label that stands for no label, such as -1 or ?.")
    ] = None,
    verified: Annotated[str | None, _option("COLUMN", "True labels, where known.")] = None,
    answers: Annotated[list[Path] | None, _option("FILE", "A filled-in review.xlsx.")] = None,
    assume: Annotated[
        Assumption | None,
        typer.Option(help="Your word that mistakes depend on the class alone, not on the row."),
    ] = None,
    ignore: Annotated[list[str] | None, _option("COLUMN", "Do not learn from this.")] = None,
    use: Annotated[list[str] | None, _option("COLUMN", "Learn from this, though left out.")] = None,
    group: Annotated[str | None, _option("COLUMN", "Keep rows that share this together.")] = None,
    probabilities: Annotated[
        Path | None, _option("FILE", "Your own model's held-out probabilities: a table or .npy.")
    ] = None,
    embed: Annotated[
        str | None,
        _option("[MODEL]", "Add a pretrained model: the default, a hub name or a folder."),
    ] = None,
    spellings: Annotated[
        Spellings | None, typer.Option(help="Whether labels such as a and A are one class.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    dates: Dates = None,
    header: Header = None,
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
        if not (label or file.is_dir()):
            raise ValueError("Name the column of labels with --label COLUMN.")
        from unflip.app.audit import run_audit

        source = Source(file, sheet, encoding, decimal, dates, header)
        first, *others = label or ["label"]
        options = AuditOptions(
            source=source,
            label=first,
            other_labels=tuple(others),
            labeller=labeller,
            item=item,
            unlabelled=tuple(unlabelled or ()),
            assume=assume,
            out=out or _default_folder(source),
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
def review(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The results of an audit.")],
    reviewer: Annotated[str | None, _option("NAME", "Your name in the log of answers.")] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port; 0 for any that is free.")
    ] = 0,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Whether to open the page.")] = True,
) -> None:
    """Check rows in the browser, to measure the wrong labels and mend them."""
    with _plain_errors():
        from unflip.app.server import serve

        serve(folder, host=host, port=port, reviewer=reviewer, open_browser=browser)


@app.command(cls=_BareEmbed)
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.unflip from an audit.")],
    file: File,
    label: Annotated[str | None, _option("COLUMN", "Labels to check against the model.")] = None,
    out: Annotated[
        Path | None, _option("FILE", "A .csv, .tsv or .parquet file. [default: FILE-predicted]")
    ] = None,
    embed: Annotated[
        str | None, _option("[MODEL]", "Download the pretrained model, or say where it is.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    dates: Dates = None,
    header: Header = None,
) -> None:
    """Predict the true class of each row in a new table."""
    with _plain_errors():
        from unflip.app.predict import run_predict

        source = Source(file, sheet, encoding, decimal, dates, header)
        say(*run_predict(model, source, label, out, embed))


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")] = Path(
        "unflip-demo"
    ),
) -> None:
    """Audit and review digits with spoilt labels, and compare with the truth."""
    with _plain_errors():
        from unflip.app.demo import run_demo

        run_demo(out)


def _default_folder(source: Source) -> Path:
    """Name a folder in the working one or, if that is among the pictures, beside them."""
    name, pictures = f"{source.stem}-unflip", source.path.resolve()
    return pictures.parent / name if Path.cwd().is_relative_to(pictures) else Path(name)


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
