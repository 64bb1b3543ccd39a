"""The `repro` command. Each command imports what it needs, so that the quick ones stay quick."""

import gc
import io
import os
import signal
import sys
from concurrent.futures import CancelledError

import click

from harness import progress
from harness.cli import browse, compare, doctor, env, history, model, new, nightly, publish, sharing
from harness.errors import InputError, SetupError

INTERRUPTED = 130


@click.group(
    commands=[
        browse.list_bugs,
        browse.show_bug,
        compare.run,
        compare.check,
        compare.bisect,
        new.new,
        model.model,
        sharing.shell,
        sharing.share,
        nightly.nightly,
        history.history,
        history.accept,
        publish.report,
        publish.export,
        env.env,
        doctor.doctor,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="mlrepro")
def repro() -> None:
    """Rerun an ML bug report with one command, and tell a fix from a mask."""


def main() -> None:
    _cope_with_locale()
    gc.set_threshold(50_000)  # collecting during imports costs a tenth of the start-up time
    # A CI runner stops a job with SIGTERM; clean up as for Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress.showing():
            sys.exit(repro.main(prog_name="repro", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        _stop(error.format_message(), 2)
    except click.ClickException as error:
        _stop(f"repro: {error.format_message()}", 2)
    except (click.Abort, CancelledError):
        _stop("repro: interrupted; the runs that had been judged are recorded", INTERRUPTED)
    except (InputError, SetupError, OSError) as error:
        _stop(f"repro: {error}", 2 if isinstance(error, InputError) else 3)
    except Exception:
        # Python's own status for this is 1, which would read as an unexpected verdict.
        sys.excepthook(*sys.exc_info())
        sys.exit(3)


def _cope_with_locale() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # Python cannot even name a file such as données.py then, except in its UTF-8 mode.
        variables = {"PYTHONIOENCODING": "ascii", **os.environ}
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], variables)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def _stop(message: str, status: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # one more Ctrl-C would give a traceback while Python ends
    click.echo(message, err=True)
    sys.exit(status)
