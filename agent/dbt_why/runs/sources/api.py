"""Bounded HTTP to one service, whose token goes to its configured host and nowhere else."""

import io
import json
import logging
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, Self

import httpx

from dbt_why.base import limits
from dbt_why.errors import ServiceDown, UnusableInput

Json = dict[str, Any]
Query = Mapping[str, str | int]
_PASSING = (429, 502, 503, 504)
_PAUSES = (1, 2, 4)
_REDIRECTS = 5


class NotFound(UnusableInput):
    """The service has no such run or file."""


class Api:
    def __init__(self, service: str, prefix: str, scheme: str) -> None:
        self.service, self._host_variable, self._token_variable = service, f"{prefix}_HOST", f"{prefix}_TOKEN"
        host, token = (os.environ.get(name, "").strip() for name in (self._host_variable, self._token_variable))
        if not host or not token:
            missing = [
                name for name, value in ((self._host_variable, host), (self._token_variable, token)) if not value
            ]
            raise UnusableInput(f"set {' and '.join(missing)} to read runs from {service}")
        if not (token.isascii() and token.isprintable()):
            raise UnusableInput(f"{self._token_variable} holds characters that no token has; copy it again")
        base = _parsed(host if "://" in host else f"https://{host}")
        if base is None:
            raise UnusableInput(f"{self._host_variable} must be a host name or an http(s) base URL")
        self._base, self._authorization = base, {"Authorization": f"{scheme} {token}"}
        self.base = f"{base.scheme}://{base.netloc.decode()}{base.path.partition('/api/')[0].removesuffix('/api')}"
        self.base = self.base.rstrip("/")
        self._client = httpx.Client(timeout=limits.SILENCE_SECONDS, headers={"Accept": "*/*"})
        self._waited = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def refuse_other_host(self, url: str) -> None:
        named = _parsed(url)
        if named is None or (named.host, named.port) != (self._base.host, self._base.port):
            raise UnusableInput(
                f"that URL is on {named.netloc.decode() if named else 'no valid host'}, but {self._host_variable} is "
                f"{self._base.netloc.decode()} and its token goes nowhere else; check the URL and the variable"
            )

    def get(self, path: str, what: str, query: Query | None = None) -> Json:
        body = io.BytesIO()
        self._fetch(httpx.URL(self.base + path, params=query), self._authorization, body, limits.ANSWER_BYTES, what)
        try:
            answer = json.loads(body.getvalue())
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            raise UnusableInput(f"{self.service} did not answer with JSON for {what}; check {self._host_variable}")
        return answer

    def download(self, path: str, query: Query, to: Path) -> bool:
        """Save a file of the service. Return False where it has no such file."""
        try:
            self._save(httpx.URL(self.base + path, params=query), self._authorization, to, limits.JSON_BYTES)
        except NotFound:
            return False
        return True

    def download_signed(self, link: str, headers: Mapping[str, str], to: Path) -> None:
        """Save the file behind a signed link."""
        # The link is itself a credential: it gets no token, and stays out of messages and of httpx's log.
        if (url := _parsed(link)) is None:
            raise UnusableInput(f"{self.service} gave no usable link for {to.name}")

        def quiet(_: logging.LogRecord) -> bool:
            return False

        logging.getLogger("httpx").addFilter(quiet)
        try:
            self._save(url, headers, to, limits.ARCHIVE_BYTES)
        finally:
            logging.getLogger("httpx").removeFilter(quiet)

    def _save(self, url: httpx.URL, headers: Mapping[str, str], to: Path, limit: int) -> None:
        to.parent.mkdir(parents=True, exist_ok=True)
        try:
            with to.open("wb") as out:
                self._fetch(url, headers, out, limit, to.name)
        except UnusableInput:
            to.unlink()
            raise

    def _fetch(self, url: httpx.URL, headers: Mapping[str, str], out: IO[bytes], limit: int, what: str) -> None:
        home, pauses, redirects = _origin(url), iter(_PAUSES), 0
        while True:
            if url.scheme not in ("https", self._base.scheme):
                raise UnusableInput(f"{self.service} led to a link without https for {what}, which was not followed")
            sent = headers if _origin(url) == home else {}
            try:
                with self._client.stream("GET", url, headers=sent) as response:
                    if response.is_success:
                        self._copy(response, out, limit, what)
                        return
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                reason = "it did not answer in time" if isinstance(error, httpx.TimeoutException) else None
                raise (ServiceDown if sent is self._authorization else UnusableInput)(
                    f"cannot reach {self.service} at {url.netloc.decode()} ({reason or type(error).__name__}); "
                    f"check the network and {self._host_variable}"
                ) from None
            if response.next_request and (redirects := redirects + 1) <= _REDIRECTS:
                url = response.next_request.url
            elif not (response.status_code in _PASSING and self._wait(response, next(pauses, None))):
                raise self._refusal(response.status_code, what, sent is self._authorization)

    def _copy(self, response: httpx.Response, out: IO[bytes], limit: int, what: str) -> None:
        deadline, size = time.monotonic() + limits.DOWNLOAD_SECONDS, 0
        for block in response.iter_bytes():
            size += out.write(block)
            limits.refuse_above(size, limit, what)
            if time.monotonic() > deadline:
                raise UnusableInput(f"{self.service} took over {limits.DOWNLOAD_SECONDS} s to send {what}; try later")

    def _wait(self, response: httpx.Response, pause: float | None) -> bool:
        """Sleep before another try. Return False, without sleeping, where the service asks for too long a wait."""
        if pause is None:
            return False
        if (asked := response.headers.get("Retry-After", "")).isdecimal():
            pause = float(asked)
        if self._waited + pause > limits.RATE_LIMIT_SECONDS:
            return False
        self._waited += pause
        time.sleep(pause)
        return True

    def _refusal(self, status: int, what: str, with_token: bool) -> UnusableInput:
        if status == 429:
            return ServiceDown(f"{self.service} is limiting the rate of requests; try again in five minutes")
        if status == 401 and with_token:
            return ServiceDown(f"{self.service} rejected {self._token_variable}: it has expired or is wrong; renew it")
        if status == 403 and with_token:
            return UnusableInput(
                f"{self.service} refused {self._token_variable}: it has expired, or may not read {what}; "
                "renew the token or grant it access"
            )
        # Databricks answers 400 for a run that does not exist.
        if status in (400, 404, 410):
            return NotFound(f"{self.service} does not have {what} (HTTP {status}); check the URL, or it has expired")
        return UnusableInput(f"{self.service} answered HTTP {status} for {what}; try again later")


def _parsed(text: str) -> httpx.URL | None:
    try:
        url = httpx.URL(text)
        return url if url.host and url.scheme in ("http", "https") else None
    except (httpx.InvalidURL, ValueError):
        return None


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
