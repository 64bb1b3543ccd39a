"""The signature that flags ask for, and refusing one that can never match: every side would pass."""

import re
from re import _parser  # type: ignore[attr-defined]

from harness.errors import InputError
from harness.model import CheckRequest, ScriptRequest, Signature, flag_of

_FORMS = {
    "type": (r"[\w<>]+(\.[\w<>]+)*", "a class's name, without its message"),
    "function": (r"\w+|<\w+>", "a function's own name, without its class or brackets"),
    "file": (r"(?!\./)[^\\:*\n]*\.\w+|<.+>", "the end of a file's path, with forward slashes and no line"),
    "through": (
        r"\w+|<.+>|(?!\./)[^\\:*\n]*\.(py|pyx|pxi)",
        "a function's own name, or the end of a file's path",
    ),
    "check": (r"(?s).+", "a check's name"),
}


def signature_asked(request: ScriptRequest) -> dict[str, object]:
    """As in a config. Empty if it is to be learnt from `before`."""
    ailments = request.ailments if isinstance(request, CheckRequest) else []
    flags = [*map(flag_of, ailments), *["--match"] * bool(request.match), *["--hang"] * request.hang]
    if ailments and len(flags) > 1:
        raise InputError(f"{flags[0]} and {flags[1]} each say what the bug is; give one")
    return {"printed": request.match} if request.match else dict.fromkeys(ailments, True)


def require_matchable(signature: Signature) -> None:
    for key, (form, meaning) in _FORMS.items():
        if (given := getattr(signature, key)) is not None and not re.fullmatch(form, given):
            raise InputError(f"signature.{key}: {given!r} can never match; give {meaning}")
    for place in signature.hang:
        if not re.fullmatch(r"(\w+|<\w+>)( \([^/:]+\))?", place):
            raise InputError(
                f"signature.hang: {place!r} can never match; give `function` or `function (file.py)`"
            )
    if (signature.outcome == "timeout" or signature.hang) and (signature.type or signature.message):
        raise InputError("signature: a timeout raises nothing, so its `type` or `message` can never match")
    for key in ("message", "printed"):
        if problem := _why_never(getattr(signature, key) or "", in_one_line=key == "printed"):
            raise InputError(f"signature.{key}: {getattr(signature, key)!r} can never match: {problem}")


def _why_never(pattern: str, in_one_line: bool) -> str | None:
    parts = list(_parser.parse(pattern))
    texts = [at for at, (kind, value) in enumerate(parts) if kind is _parser.LITERAL and value != ord("\n")]
    if any(kind is _parser.FAILURE or (kind is _parser.ASSERT_NOT and not value[1]) for kind, value in parts):
        return "(?!) refuses everything"
    if in_one_line and (_parser.LITERAL, ord("\n")) in parts:
        return "it is searched in one line at a time"
    for at, part in enumerate(parts):
        if part == (_parser.AT, _parser.AT_END) and at + 1 in texts:
            return r"$ is the end of a line; write \$ for the sign"
        if part == (_parser.AT, _parser.AT_BEGINNING) and at - 1 in texts:
            return r"^ is the start of a line; write \^ for the sign"
    return None
