"""A night's news for a webhook, which hears of each change once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from html import escape
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from harness.errors import InputError, SetupError
from harness.history.changes import Change
from harness.history.news import News
from harness.model import ENCODER, Posting
from harness.report.changes import document, remarks
from harness.text import digest, printable

_SECONDS = 30
_MAX_REMARK = 500


class _NoRedirects(HTTPRedirectHandler):
    """A redirected POST becomes a GET, whose success would say nothing."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


@dataclass(frozen=True)
class Webhook:
    """Its address is a secret, so no message holds it."""

    address: str = field(repr=False)

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.address)
            is_fit = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_fit = False
        if not (is_fit and self.address.isascii() and self.address.split() == [self.address]):
            raise InputError("--webhook takes an address that begins with https:// or http://")
        if parts.username is not None:
            raise InputError("--webhook takes no user name or password in its address")

    def untold(self, news: News, told: Sequence[Posting]) -> list[Change]:
        """A change that did not need a person is told again once it does."""
        own = [each for each in told if each.webhook == digest(self.address)]
        return [
            change
            for change in (*news.open, *news.flaky, *news.recent, *news.unjudged)
            if not any(change.is_meant_by(each) and (each.was_open or not change.is_open) for each in own)
        ]

    def post(self, headline: str, changes: Sequence[Change], now: datetime) -> list[Posting]:
        lines = [f"mlrepro: {headline}"]
        for change in changes:
            title = f"{change.series.bug} {change.side}: {change.headline} ({change.series.hardware})"
            lines += ["", printable(f"NEEDS A PERSON {title}" if change.is_open else title)]
            lines += (f"  {label}: {text[:_MAX_REMARK]}" for label, text in remarks(change).items())
        # A chat would take <!everyone> in an error message for a mention.
        text = escape("\n".join(lines), quote=False)
        self._send(ENCODER.encode({"text": text, "changes": list(map(document, changes))}))
        return [
            Posting(
                time=now,
                webhook=digest(self.address),
                series=change.series.id,
                side=change.side,
                state=change.state,
                during=change.during,
                failures=change.ways_of_failing,
                was_open=change.is_open,
            )
            for change in changes
        ]

    def _send(self, body: bytes) -> None:
        request = Request(self.address, body, {"Content-Type": "application/json", "User-Agent": "mlrepro"})
        try:
            build_opener(_NoRedirects).open(request, timeout=_SECONDS).close()
        except HTTPError as error:
            raise SetupError(f"the webhook answered with status {error.code}") from error
        except (OSError, HTTPException, UnicodeError) as error:
            raise SetupError(f"the webhook cannot be reached: {getattr(error, 'reason', error)}") from error
