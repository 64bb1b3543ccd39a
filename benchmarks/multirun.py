"""The baselines of the sweep: one cell with a fresh process for each run, alone or under Hydra.

python -m benchmarks.multirun CELL.json                  as a shell loop would
python -m benchmarks.multirun --multirun +cell=A,B,...   through Hydra's own sweeper and launcher
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any


def run_cell(file: str) -> None:
    for run in json.loads(Path(file).read_text()):
        subprocess.run(
            run["command"], env=run["variables"], cwd=run["folder"], capture_output=True, check=False
        )


def under_hydra(config: Any) -> None:
    run_cell(config.cell)


if __name__ == "__main__":
    if "--multirun" in sys.argv:
        import hydra

        hydra.main(version_base="1.3", config_path=None)(under_hydra)()
    else:
        run_cell(sys.argv[1])
