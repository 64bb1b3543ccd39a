"""One job of a comparison: run it, and keep its log and its files. It is judged later."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import SetupError
from harness.execution.description import Job
from harness.execution.job import run_job
from harness.execution.variables import withheld
from harness.model import VARIABLES, Judgement, Observation, Throughput
from harness.schedule import Planned
from harness.session import Session
from harness.verdict.outcome import judge_run


@dataclass
class Attempt:
    name: str
    """Of its files in the results folder."""
    seen: Observation | Judgement = field(default_factory=Observation)
    """A judgement, if it could not be run."""
    kept: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def log(self) -> str:
        return f"logs/{self.name}.log"

    def at_first_sight(self, job: Job) -> Judgement:
        """How it ended, before it is held to what `before` did."""
        if isinstance(self.seen, Judgement):
            return self.seen
        return judge_run(self.seen, job.config, job.config.signature)


def attempt(job: Job, planned: Planned, name: str, session: Session) -> Attempt:
    found, beside_script = Attempt(name), _beside_script(job, session)
    if names := withheld(job.scenario.users_variables, dict(job.startup.variables), job.scenario.code):
        how = f"{VARIABLES}{names[0]}=VALUE"
        found.notes.append(f"not passed to the job: your {', '.join(names)}; to set one, add {how}")
    try:
        found.seen = seen = run_job(
            with_models(job),
            session.preloaders,
            session.folder.path / found.log,
            lambda files: _keep(files, job, planned, found, session),
        )
    except SetupError as error:
        return replace(found, seen=Judgement.not_run("error", str(error)))
    if left := sorted(_beside_script(job, session) - beside_script):
        found.notes.append(
            f"{planned.side.name} left {', '.join(left[:3])} beside the script, and later runs see it"
        )
    if job.scenario.is_timed_by_wall and not seen.throughput and found.at_first_sight(job).outcome == "pass":
        if job.startup.preload:  # a forked run has no imports to do, and not every side may be forked
            found.notes.append("it measures nothing itself; to compare its wall time, give fork=false")
        else:
            seen.throughput = Throughput("runs/s", (1 / seen.seconds,), "wall time")
    return found


def with_models(job: Job) -> Job:
    """Builds the checkpoints that its config names."""
    models = job.checkpoints.paths(job.config.shrunk.values(), job.config) if job.checkpoints else {}
    return replace(job, models=models)


def _beside_script(job: Job, session: Session) -> set[str]:
    """A script runs from its own path, so this is state that sides can share."""
    script = None if job.view else job.scenario.script
    names = {path.name for path in script.parent.glob("[!._]*")} if script else set()
    return names - set(session.folder.path.absolute().parts)


def _keep(
    files: Iterable[tuple[Path, Path]], job: Job, planned: Planned, found: Attempt, session: Session
) -> None:
    """Up to `keep_mb` of what a run wrote."""
    config, side = job.scenario.config, planned.side.name
    if not config.keep or planned.purpose == "timing" or planned.is_traced:
        return
    room, written = config.keep_mb * 1e6, dict(files)
    for name, path in written.items():
        if (size := path.stat().st_size) > room:
            found.notes.append(f"{side}: {name} was not kept, as keep_mb is {config.keep_mb:g}")
            continue
        room -= size
        found.kept.append(f"kept/{found.name}/{name}")
        session.folder.keep_file(found.kept[-1], path.read_bytes())
    if not written:
        found.notes.append(f"{side}: it wrote no file like {', '.join(config.keep)} to keep")
