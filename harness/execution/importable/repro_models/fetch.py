"""`python -m repro_models.fetch ID FOLDER [--remote-code]`: copy what a hub id's checkpoint is built from."""

import shutil
import sys
from pathlib import Path

from repro_models import BadInput
from repro_models.source import Source, fetched


def main(name: str, out: str, *options: str) -> None:
    remote_code = "--remote-code" in options
    try:
        folder = fetched(name, remote_code)
    except BadInput as error:
        sys.exit(str(error))
    shutil.copyfile(folder / "config.json", Path(out, "config.json"))
    Source(name, "", folder=folder, remote_code=remote_code).copy_companions(Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
