"""The `repro` command. Each command imports what it needs, so that the quick ones stay quick."""

import signal
import sys

import typer

from harness import progress
from harness.cli import browse, doctor, env, run
from harness.errors import InputError, SetupError

app = typer.Typer(
    help="Rerun an ML bug report with one command, and tell a fix from a mask.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("list")(browse.list_bugs)
app.command("show")(browse.show_bug)
app.command()(run.run)
app.add_typer(env.app, name="env")
app.command()(doctor.doctor)


def main() -> None:
    # A CI runner stops a job with SIGTERM; clean up as for Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="repro")
    except (InputError, SetupError, OSError) as error:
        progress.say(f"repro: {error}")
        sys.exit(2 if isinstance(error, InputError) else 3)
    except Exception:
        # Python's own status for this is 1, which would read as an unexpected verdict.
        sys.excepthook(*sys.exc_info())
        sys.exit(3)
