"""What `named_modules()` of the outermost model calls a module, even one that is called on its own."""

from __future__ import annotations

import gc
import weakref
from typing import Any

import torch

Names = dict[int, tuple[Any, str]]
"""By id, as a module need not be hashable. Each is held, so that its id stays its own."""

_models: list[weakref.ref[Any]] = []
_loose_types: set[type] = set()


def names_around(module: Any) -> Names:
    """Those in the model that holds it, as it is now: adapters come and go."""
    _models[:] = [each for each in _models if each() is not None]
    for known in reversed(_models):
        if (model := known()) is not None and id(module) in (names := add_names(model, "", {})):
            return names
    model = module if type(module) in _loose_types else _largest_around(module)
    if _children(model) or model._parameters:
        _models.append(weakref.ref(model))
    else:
        _loose_types.add(type(model))  # a loss may be made anew in each step, and the search is slow
    return add_names(model, "", {})


def add_names(module: Any, name: str, names: Names) -> Names:
    if id(module) not in names:
        names[id(module)] = module, name
        for own, child in _children(module):
            add_names(child, f"{name}.{own}" if name else own, names)
    return names


def _largest_around(module: Any) -> Any:
    """A module does not know its parents, so all are searched."""
    parents: dict[int, list[Any]] = {}
    for each in gc.get_objects():
        if issubclass(type(each), torch.nn.Module):
            for _, child in _children(each):
                parents.setdefault(id(child), []).append(each)
    found, waiting = {id(module): module}, [module]
    while waiting:
        new = {id(each): each for each in parents.get(id(waiting.pop()), ()) if id(each) not in found}
        found.update(new)
        waiting += new.values()
    return max(found.values(), key=lambda each: len(add_names(each, "", {})))


def _children(module: Any) -> list[tuple[str, Any]]:
    """It may be only half made."""
    return [(name, each) for name, each in vars(module).get("_modules", {}).items() if each is not None]
