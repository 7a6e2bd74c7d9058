"""One file over HTTP, resumed and retried until it is whole."""

import ssl
import threading
import time
from concurrent.futures import Future
from http import HTTPStatus
from pathlib import Path

import requests
from tenacity import Retrying, stop_after_attempt, wait_exponential
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from nas.system.progress import Progress
from nas.system.wording import duration

ANSWER_SECONDS = 9.0
STALL_SECONDS = 60.0
FIRST_PAUSE_SECONDS = 0.5
MAX_PAUSE_SECONDS = 600.0
MAX_RETRIES = 6
"""In a row that bring no new byte."""

_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_INTERRUPTIONS = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


class TransferError(Exception):
    """The message names the cause, but no URL: those of a redirect are signed."""


def await_answer(url: str) -> None:
    """A socket's time-out starts afresh for each of a host's addresses, and name look-up has none."""
    answer: Future[object] = Future()
    retrying = Retrying(stop=stop_after_attempt(3), wait=wait_exponential(FIRST_PAUSE_SECONDS), reraise=True)

    def ask() -> None:
        try:
            answer.set_result(retrying(requests.head, url, timeout=ANSWER_SECONDS))
        except requests.RequestException as error:
            answer.set_exception(TransferError(_describe(error)))

    threading.Thread(target=ask, daemon=True).start()
    try:
        answer.result(ANSWER_SECONDS)
    except TimeoutError:
        raise TransferError(f"no answer in {ANSWER_SECONDS:.0f} s") from None


def transfer(url: str, path: Path, token: str | None, progress: Progress) -> None:
    """Go on from what an earlier call left. Only the URL's own host gets the token: a redirect elsewhere drops it."""
    partial = path.with_name(f"{path.name}.part")
    partial.touch()
    furthest, retries = partial.stat().st_size, 0
    while True:
        try:
            _append_rest(url, partial, token, progress)
            break
        except requests.RequestException as error:
            if (size := partial.stat().st_size) > furthest:
                furthest, retries = size, 0
            if retries == MAX_RETRIES or not _is_transient(error):
                raise TransferError(_describe(error)) from None
            pause = max(_retry_after(error), FIRST_PAUSE_SECONDS * 2**retries)
            if pause > MAX_PAUSE_SECONDS:
                raise TransferError(f"{_describe(error)}, and asked to wait {duration(pause)}") from None
            progress.say(f"{path.name}: {_describe(error)}. Trying again in {duration(pause)}.")
            time.sleep(pause)
            retries += 1
    partial.replace(path)


def _append_rest(url: str, partial: Path, token: str | None, progress: Progress) -> None:
    def authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    done, task = partial.stat().st_size, f"Downloading {partial.stem}"
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done}-"} if done else {})
    auth, timeout = authorise if token else None, (ANSWER_SECONDS, STALL_SECONDS)
    with requests.get(url, headers=headers, auth=auth, timeout=timeout, stream=True) as response:
        if done and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # There is no more.
            return
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:  # This server can only start from the beginning.
            done = 0
        total = done + int(response.headers.get("Content-Length", 0))
        with partial.open("ab" if done else "wb") as file:
            for chunk in response.iter_content(2**16):
                done += file.write(chunk)
                if done < total:
                    progress.advance(task, done, total)
    progress.advance(task, 1, 1)


def _is_transient(error: requests.RequestException) -> bool:
    if error.response is not None:
        return error.response.status_code in _TRANSIENT_STATUSES
    return isinstance(error, _INTERRUPTIONS) and not isinstance(_root_cause(error), ssl.SSLCertVerificationError)


def _retry_after(error: requests.RequestException) -> float:
    try:
        return 0 if error.response is None else Retry().parse_retry_after(error.response.headers.get("Retry-After", ""))
    except InvalidHeader:
        return 0


def _describe(error: requests.RequestException) -> str:
    cause = _root_cause(error)
    if isinstance(error, requests.HTTPError) and (response := error.response) is not None:
        is_refused = response.status_code == HTTPStatus.UNAUTHORIZED and "Authorization" in response.request.headers
        return f"HTTP status {response.status_code}{', which refuses the token' * is_refused}"
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted: {cause.verify_message.rstrip('.')}. If a proxy of yours signs it, "
            "set REQUESTS_CA_BUNDLE to the proxy's certificate"
        )
    if isinstance(cause, ssl.SSLError):
        return f"the TLS connection failed: {cause.reason or cause}"
    if isinstance(error, requests.exceptions.ProxyError):
        return "no connection through the proxy"
    if isinstance(cause, TimeoutError):
        return "no answer"
    if isinstance(error, requests.exceptions.ChunkedEncodingError) or isinstance(cause, ConnectionResetError):
        return "the connection was dropped"
    return "no connection" if isinstance(error, requests.ConnectionError) else type(error).__name__


def _root_cause(error: BaseException) -> BaseException:
    while not isinstance(error, ssl.SSLError) and (earlier := error.__cause__ or error.__context__):
        error = earlier
    return error
