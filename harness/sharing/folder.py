"""`repro share`: a folder from which `reproduce.py` builds and runs each side."""

import filecmp
import json
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from harness.authoring.carried import files_in, script_name
from harness.environment.build import Environment
from harness.environment.interpreter import Interpreter
from harness.environment.requirements import installed_in
from harness.errors import InputError, SetupError
from harness.execution.description import Job, description_of
from harness.execution.gpus import discover
from harness.execution.placement import Devices, place
from harness.execution.ports import named_ports
from harness.execution.programs import write_programs
from harness.execution.variables import IMPORTABLE, inherited_patterns, portable_variables
from harness.execution.views import Copy
from harness.model import BEFORE, Gpu, Side
from harness.redaction import HIDDEN, Secrets, is_secret
from harness.report.wording import listed
from harness.scenario.commands import named_paths
from harness.sharing.files import Carried, gather
from harness.sharing.issue import issue_text
from harness.sharing.privacy import ELSEWHERE, FILES, REDACTED, ROOT, Scrubber
from harness.sharing.subject import Subject, local_file
from harness.text import decode, exact_bytes, exact_text, printable

_RUNNER = Path(__file__).parent / "standalone" / "reproduce.py"
_SUPPORT = IMPORTABLE.parent
_MAX_MODEL_BYTES = 10**9

Files = dict[str, bytes]


def require_empty(out: Path) -> None:
    try:
        if os.path.lexists(out) and any(out.iterdir()):
            raise InputError(f"{out} is not empty; give a new folder as --out")
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}") from error


def write_folder(subject: Subject, out: Path) -> str:
    """Returns what to tell the user."""
    if subject.scenario.config.host_python:
        raise InputError("a reproduction needs a complete lock, so one with env=host cannot be shared")
    if ailment := subject.scenario.config.ailment:
        raise InputError(
            f"a reproduction runs one side once, which cannot show `signature.{ailment}`; "
            "share the script and the `repro` command"
        )
    jobs, missing = _jobs(subject)
    carried = gather(
        subject.scenario, {module for job in jobs.values() for module in job.environment.modules}
    )
    scrubber = _scrubber(subject, carried)
    files = {
        **{f"files/{name}": scrubber.file(data) for name, data in carried.files.items()},
        **{f"imports/{name}": scrubber.file(data) for name, data in carried.imports.items()},
        **dict(_support(jobs[BEFORE])),
    }
    if subject.scenario.config.uses_shell:  # the job may write into a folder that is empty
        folder = subject.scenario.folder
        for path in named_paths([subject.scenario.code, subject.scenario.code.replace("/", " ")], folder):
            if path.is_dir() and not any(path.iterdir()):
                files[f"files/{path.relative_to(folder)}/.keep"] = b""
    for path in (path for job in jobs.values() for path in job.models.values()):
        if sum(each.stat().st_size for each in files_in(path)) > _MAX_MODEL_BYTES:
            raise InputError("a checkpoint of over 1 GB cannot be shared; use scale=tiny, or fewer layers")
        files |= {
            f"models/{path.parent.name}/{each.relative_to(path)}": each.read_bytes()
            for each in files_in(path)
        }
    plans = {name: _plan(subject, name, job, scrubber) for name, job in jobs.items()}
    for name, job in jobs.items():
        files |= {
            f"sides/{name}/{file}": data for file, data in _side_files(subject.side(name), job, scrubber)
        }
        files[f"sides/{name}/side.json"] = json.dumps(plans[name], indent=1).encode()
    remarks = [*missing, *(f"Left out: {each}" for each in carried.left_out)]
    if scrubber.has_hidden:
        remarks.append(f"Secrets were taken out. Most now read {REDACTED}.")
    if scrubber.outside:
        remarks.append(
            f"It names paths outside its folder. What it reads there must be put in files/{ELSEWHERE}/."
        )
    if subject.has_changed:
        remarks.append("The script has changed since the run that gave these verdicts.")
    files["README.md"] = issue_text(subject, jobs, remarks, scrubber).encode(errors="replace")
    _write(files, out)
    theirs = [name for name in files if name.startswith("files/") or name.endswith(".whl")]
    lines = [
        f"wrote {out}; paste {out / 'README.md'} into the issue",
        *([f"look through what it carries before you post it: {listed(theirs, 20)}"] if theirs else []),
        *remarks,
        *(f"{each} became files/{ELSEWHERE}/" for each in scrubber.outside),
        f"try it: cd {shlex.quote(str(out))} && uv run reproduce.py {BEFORE}",
    ]
    return "\n".join(map(printable, lines))


def _jobs(subject: Subject) -> tuple[dict[str, Job], list[str]]:
    """By side, and a remark on each side that cannot be shared."""
    if subject.comparison and subject.comparison.gpus:
        gpus = len(subject.comparison.gpus)
    elif subject.comparison and subject.comparison.device == "cpu":
        gpus = 0
    else:
        gpus = place(subject.scenario.config, discover()).gpus
    devices = Devices(tuple(Gpu(index, "", "", 0) for index in range(gpus)))
    jobs, missing = {}, []
    for side in subject.scenario.sides:
        try:
            if subject.configs[side.name].script != subject.scenario.config.script:
                raise SetupError("it runs a script of its own")
            job = subject.job(side, devices)
            for pin in job.environment.resolved.lock.all_pins:
                if (path := local_file(pin)) and path.suffix != ".whl":
                    raise SetupError(
                        f"{pin.name} comes from a path of this machine; give a wheel or a checkout"
                    )
            jobs[side.name] = job
        except SetupError as error:
            if side.name == BEFORE:
                raise
            missing.append(f"The side {side.name} is left out: {error}")
    return jobs, missing


def _scrubber(subject: Subject, carried: Carried) -> Scrubber:
    scenario = subject.scenario
    secrets = Secrets.of(scenario)
    for name, data in (*carried.files.items(), *carried.imports.items()):
        secrets = secrets.with_those_in(decode(data), is_shell=name.endswith((".sh", ".bash", ".env")))
    for patch in (patch for side in scenario.sides for patch in side.patches):
        secrets = secrets.with_those_in(patch.text, is_shell=False)
    folders = dict.fromkeys((carried.folder, carried.folder.resolve()), FILES)
    if scenario.script:
        folders.setdefault(scenario.script.parent, (FILES / script_name(scenario)).parent)
    return Scrubber(secrets, folders)


def _portable(job: Job) -> Job:
    """The same job, with each of its paths as it is in a reproduction."""
    scenario, found = job.scenario, job.environment.python
    site = ROOT / f"venv/lib/python{found.minor_version}/site-packages"
    python = Interpreter(ROOT / "venv/bin/python", found.version, (site,))
    script = FILES / script_name(scenario) if scenario.script else None
    return replace(
        job,
        scenario=replace(scenario, script=script, folder=FILES, import_paths=(ROOT / "imports",)),
        environment=replace(job.environment, python=python, overlays=(), patched=None),
        models={source: ROOT / "models" / path.parent.name for source, path in job.models.items()},
        view=Copy(FILES, ROOT) if job.config.uses_shell else None,
    )


def _plan(subject: Subject, name: str, job: Job, scrubber: Scrubber) -> dict[str, Any]:
    """A side's `side.json`."""
    config, comparison = job.config, subject.comparison
    described = json.dumps(description_of(_portable(job), ROOT), default=str, ensure_ascii=False)
    description = json.loads(described.replace(str(_SUPPORT), f"{ROOT}/support"))
    for key in ("command", "serve"):
        if words := description[key]:
            scrubber.has_hidden |= any(HIDDEN in word for word in words)
            description[key] = ["bash", *(word.replace(HIDDEN, REDACTED) for word in words[1:])]
    description["users_hub"] = ""
    description["stdout"] = None  # it is shown, and compared with nothing
    description["params"] = scrubber.secrets.hide_in(description["params"])
    variables = portable_variables(config, job.devices)
    secret = [name for name in variables if is_secret(name)]
    plan = {
        "verdict": comparison.sides[name].state if comparison and not subject.has_changed else None,
        "python": job.environment.python.minor_version,
        "timeout": config.timeout,
        "signature": msgspec.to_builtins(config.signature or (comparison and comparison.signature)) or {},
        "checks": config.checks,
        "under_test": job.environment.modules_under_test,
        "removed": [file for file, (_, new) in _patched_files(job.environment).items() if not new],
        "variables": {name: value for name, value in variables.items() if name not in secret},
        "inherited": [*inherited_patterns(config), *secret],
        "ports": vars(named_ports(config, job.scenario.code)),
        "job": description,
    }
    return {key: _scrubbed(value, scrubber) for key, value in plan.items()}


def _scrubbed(data: Any, scrubber: Scrubber) -> Any:
    if isinstance(data, dict):
        return {key: _scrubbed(each, scrubber) for key, each in data.items()}
    if isinstance(data, list | tuple):
        return [_scrubbed(each, scrubber) for each in data]
    return scrubber.runnable(data) if isinstance(data, str) else data


def _side_files(side: Side, job: Job, scrubber: Scrubber) -> Iterator[tuple[str, bytes]]:
    lock = []
    for pin in job.environment.resolved.lock.all_pins:
        url, path = pin.requirement.url or "", local_file(pin)
        if path:
            yield path.name, path.read_bytes()
        # The query of a signed address is a credential.
        shared = f"./sides/{side.name}/{path.name}" if path else re.sub(r"\?[^#]*", "", url)
        lock.append(pin.text.replace(url, shared) if url else pin.text)
    yield "lock.txt", scrubber.file("".join(f"{line}\n" for line in lock).encode())
    for patch in side.patches:
        yield patch.name, _as_patch(exact_bytes(patch.text), scrubber)
    for name, (old, new) in _patched_files(job.environment).items():
        if new:
            upstreams = set(old.read_bytes().split(b"\n") if old else ())
            lines = new.read_bytes().split(b"\n")
            scrubbed = (each if each in upstreams else _as_patch(each, scrubber) for each in lines)
            yield f"patched/{name}", b"\n".join(scrubbed)


def _as_patch(data: bytes, scrubber: Scrubber) -> bytes:
    return exact_bytes(scrubber.patch(exact_text(data)))


def _patched_files(environment: Environment) -> dict[str, tuple[Path | None, Path | None]]:
    """Each file that the side's patches changed, added or removed: as it was, and as it is."""
    patched = environment.patched
    if not patched:
        return {}
    packages = installed_in([*environment.overlays, *environment.python.import_paths])
    listed_files = (file for name in installed_in([patched]) for file in packages[name].files or ())
    old = {str(file): Path(str(file.locate())) for file in listed_files if file.parts[0] != ".."}
    new = {str(path.relative_to(patched)): path for path in patched.rglob("*") if path.is_file()}
    same = {name for name in old.keys() & new.keys() if filecmp.cmp(old[name], new[name])}
    changed = sorted((old.keys() | new.keys()) - same)
    return {name: (old.get(name), new.get(name)) for name in changed if "__pycache__" not in name}


def _support(job: Job) -> Iterator[tuple[str, bytes]]:
    """The runner, and all that runs within a job: the supervisor, observer, probe and engines' stand-ins."""
    yield _RUNNER.name, _RUNNER.read_bytes()
    for path in sorted([*(_SUPPORT / "child").rglob("*"), *IMPORTABLE.rglob("*")]):
        if path.is_file() and "__pycache__" not in path.parts:
            yield f"support/{path.relative_to(_SUPPORT)}", path.read_bytes()
    with tempfile.TemporaryDirectory(prefix="mlrepro-") as scratch:
        write_programs(_portable(job).environment, Path(scratch, "bin"), job.config.uses_shell)
        yield from (
            (f"support/bin/{path.name}", path.read_bytes()) for path in Path(scratch, "bin").iterdir()
        )


def _write(files: Files, out: Path) -> None:
    require_empty(out)  # the builds took a while
    try:
        for name, data in files.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            with (out / name).open("xb") as file:
                file.write(data)
    except OSError as error:
        raise InputError(f"cannot write in {out}: {error.strerror}") from error
