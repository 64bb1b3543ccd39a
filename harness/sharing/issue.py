"""The Markdown of a shared reproduction, to paste into an upstream issue."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from harness.authoring.carried import script_name
from harness.execution.description import Job
from harness.model import BEFORE, package_name
from harness.redaction import HIDDEN, is_secret
from harness.report import wording
from harness.report.ci import escape
from harness.sharing.debugging import own_command
from harness.sharing.privacy import REDACTED, Scrubber
from harness.sharing.subject import Subject
from harness.text import counted, printable

_OF_INTEREST = ("torch", "transformers")


def issue_text(subject: Subject, jobs: Mapping[str, Job], remarks: Sequence[str], scrubber: Scrubber) -> str:
    def text(words: str) -> str:
        return escape(scrubber.prose(words))

    def table(rows: Sequence[Sequence[str]]) -> str:
        lines = [f"| {' | '.join(map(text, row))} |" for row in rows]
        return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])

    before, comparison = jobs[BEFORE], subject.comparison
    config, gpus = before.config, len(before.devices.gpus)
    if comparison:
        where = f"{comparison.host.system}, {wording.where(comparison)}"
        origin = f"Run on {comparison.time:%Y-%m-%d}: {text(where)}."
    else:
        origin = "**Not run.** These verdicts are what the bug's config expects, and not results."
        if subject.scenario.exploring:
            origin += " It expects them of its own parameters, and these were changed."
    stand_ins = config.stand_ins_on("cuda" if gpus else "cpu")
    needs = f"Linux, {counted(gpus, 'GPU')} and" if gpus else "Linux and"
    blocks = [
        f"### {text(config.title)}",
        text(f"Report: {config.report}") if config.report else "",
        origin,
        table(list(_verdicts(subject, jobs))),
        "#### Versions",
        table(list(_versions(jobs))),
        "#### Command",
        _fenced(scrubber.prose("\n".join(_commands(before))).replace(HIDDEN, REDACTED)),
        f"Parameters: {text(wording.pairs(scrubber.secrets.hide_in(config.workload | config.parameters)))}",
        "#### Stand-ins",
        "\n".join(f"- {text(f'{each.name}: {each.detail}')}" for each in stand_ins) or "None.",
        "#### To reproduce",
        f"In the attached folder, with {needs} [uv](https://docs.astral.sh/uv/):",
        _fenced("\n".join(f"uv run reproduce.py {name}" for name in jobs)),
        "Each installs its side's lock and runs the command once. It exits 1 if that fails, 0 if it passes, "
        "and 3 if it could not be run. The job's files are in `files/`, and locks and patches in `sides/`.",
        "\n".join(f"- {text(remark)}" for remark in remarks),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _verdicts(subject: Subject, jobs: Mapping[str, Job]) -> Iterator[Sequence[str]]:
    comparison = subject.comparison
    yield ("side", "what it is", *(("outcome", "verdict", "detail") if comparison else ("expected",)))
    for name in jobs:
        if comparison:
            side = comparison.sides[name]
            found = [wording.outcome(side), side.state, wording.detail(side)]
        else:
            found = [subject.side(name).expect or "reproduced"]
        yield (name, "; ".join(_about(subject, name, jobs)), *found)


def _about(subject: Subject, name: str, jobs: Mapping[str, Job]) -> Iterator[str]:
    job, before = jobs[name], jobs[BEFORE]
    if name in job.config.sides and job.config.sides[name].about:
        yield job.config.sides[name].about
    asked = {*_under_test(job), *_under_test(before)}
    for package, version in job.environment.packages.items():
        if package in asked and (name == BEFORE or version != before.environment.packages.get(package)):
            yield f"{package} {version}"
    for each in job.environment.resolved.checkouts:
        commit = f" of {each.revision.commit[:12]}" if each.revision.commit else ""
        yield f"a checkout{commit}{', with changes' if each.revision.diff else ''}"
    yield from (f"with {patch.name}" for patch in subject.side(name).patches)
    for key, value in _settings(job).items():
        if value != _settings(before).get(key):
            yield f"{key}={value}"


def _under_test(job: Job) -> list[str]:
    """Of an ENVFILE every package is, which is too many to name."""
    packages = job.config.environment if job.config.environment.envfile else job.environment.resolved.packages
    return list(map(package_name, packages.under_test))


def _settings(job: Job) -> dict[str, object]:
    settings = job.config.parameters | job.config.variables
    return {key: REDACTED if is_secret(key) else value for key, value in settings.items()}


def _versions(jobs: Mapping[str, Job]) -> Iterator[Sequence[str]]:
    """Of the packages that were asked for, and of any that differ between the sides."""
    environments = [job.environment for job in jobs.values()]
    named = {*_OF_INTEREST, *(name for job in jobs.values() for name in _under_test(job))}
    named |= set(map(package_name, jobs[BEFORE].config.environment.requirements))
    yield ("package", *jobs)
    yield ("Python", *(each.python.version for each in environments))
    for name in sorted({name for each in environments for name in each.packages}):
        versions = [each.packages.get(name, "-") for each in environments]
        if name in named or len(set(versions)) > 1:
            yield (name, *versions)


def _commands(job: Job) -> Iterator[str]:
    for name, value in job.config.variables.items():
        yield f"export {name}={REDACTED if is_secret(name) else shlex.quote(value)}"
    if job.config.serve:
        yield from ("# the server", job.config.serve, "# once it is ready")
    yield own_command(job.config, script_name(job.scenario))


def _fenced(code: str) -> str:
    """With a fence that nothing in the code can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}sh\n{printable(code)}\n{fence}"
