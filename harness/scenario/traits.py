"""Choosing bugs by package, backend and symptom. Hydra is not asked, so that `repro list` stays quick."""

from collections.abc import Collection
from typing import Any

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.errors import InputError, unknown
from harness.model import Packages, RunRequest, SideConfig, Signature
from harness.scenario.catalog import Catalog


class Traits(msgspec.Struct, frozen=True):
    """The keys of a bug's config that it is chosen by."""

    defaults: list[Any] = []
    environment: Packages = Packages()
    sides: dict[str, SideConfig] = {}
    signature: Signature | None = None
    hang: bool = False

    @property
    def packages(self) -> set[str]:
        """Those under test, and those that a fix installs."""
        installed = [each for side in self.sides.values() for each in side.install]
        return {
            canonicalize_name(Requirement(each).name) for each in (*self.environment.under_test, *installed)
        }

    @property
    def backends(self) -> set[str]:
        """The one that it names. A backend's own package counts too, as ms-swift does for `swift`."""
        named = {
            str(each["backend"]) for each in self.defaults if isinstance(each, dict) and "backend" in each
        }
        return named | {package.removeprefix("ms-") for package in self.packages}

    @property
    def symptoms(self) -> set[str]:
        signature = self.signature
        if self.hang or (signature and (signature.hang or signature.outcome == "timeout")):
            return {"hang"}
        if not signature:  # only a run can tell
            return {"crash", "wrong"}
        if signature.leak or signature.high_memory or signature.outcome == "oom":
            return {"memory"}
        if signature.slow:
            return {"slow"}
        return {"wrong"} if signature.check else {"crash"}


def traits_of(catalog: Catalog, bug: str) -> Traits:
    return msgspec.convert(catalog.bug(bug).document, Traits)


def matching(catalog: Catalog, request: RunRequest) -> list[str]:
    """The bugs that have one of the values of each filter that is given."""
    bugs = catalog.bug_ids(request.builtin)
    if not (request.packages or request.backends or request.symptoms):
        return bugs
    for backend in request.backends:
        if backend not in catalog.group("backend"):
            raise unknown("backend", backend, catalog.group("backend"))
    chosen = [bug for bug in bugs if _fits(catalog, bug, request)]
    if not chosen:
        raise InputError("no bug fits these filters; `repro list` shows all")
    return chosen


def _fits(catalog: Catalog, bug: str, request: RunRequest) -> bool:
    try:
        traits = traits_of(catalog, bug)
    except (InputError, msgspec.ValidationError):
        return True  # so that its fault is named, and it is not silently left out
    filters: list[tuple[Collection[str], set[str]]] = [
        ([canonicalize_name(each) for each in request.packages], traits.packages),
        (request.backends, traits.backends),
        (request.symptoms, traits.symptoms),
    ]
    return all(found.intersection(wanted) for wanted, found in filters if wanted)
