"""Values that have the right type, and that no run can have written."""

from datetime import datetime

import msgspec

from harness.model import Acceptance, AnyRecord, Comparison, Positive, Posting, Run, require_requirements

MAX_FORMAT = 100
"""A higher number is damage, and not the format of a later release."""

_YEARS = range(2000, 2200)
_MAX_NUMBER = 2**62  # a table's columns hold 64 bits


def require_plausible(record: AnyRecord) -> None:
    """Raises ValueError. Whatever passes can be sorted, compared and exported."""
    _require_time(record.time)
    if not 1 <= record.format <= MAX_FORMAT:
        raise ValueError("no format has its number")
    if isinstance(record, Acceptance | Posting):
        _require_time(record.during)
    elif isinstance(record, Comparison):
        _require_numbers(record, "cores")
        for side in record.sides.values():
            _require_numbers(side, "failures", "runs", "seconds")
    elif isinstance(record, Run):
        _require_numbers(record, "cores", "repeat", "seconds", "peak_host_bytes", "peak_gpu_bytes")
        if record.throughput:
            msgspec.convert(record.throughput.samples, tuple[Positive, ...])
        config = msgspec.convert(record.config, _Config)
        require_requirements(config.latest or ())


class _Environment(msgspec.Struct, frozen=True):
    under_test: tuple[str, ...] = ()


class _Config(msgspec.Struct):
    """The keys of a stored config that are read again."""

    latest: tuple[str, ...] | None = None
    repeats: int = 1
    environment: _Environment = _Environment()


def _require_time(time: datetime) -> None:
    if time.year not in _YEARS:
        raise ValueError(f"it is dated in the year {time.year}")


def _require_numbers(part: object, *names: str) -> None:
    for name in names:
        value = getattr(part, name)
        if value is not None and not 0 <= value <= _MAX_NUMBER:
            raise ValueError(f"{name} cannot be {str(value)[:30]}")
