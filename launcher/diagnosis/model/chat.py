"""Sends a brief to an endpoint, and receives the answer as it is written."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import cast

import httpx2

from ....triage.core.errors import UserError
from ...host.model_endpoint import is_on_this_machine
from .answer import LONGEST_ANSWER, Answer, remark
from .endpoint import Endpoint
from .plain_text import plain_text
from .replies import Completion, ModelList, complaint_in, decoded, refusal

OnText = Callable[[str], object]  # takes the complete text so far

_CANCELLED = "You cancelled it."
_CONNECT_SECONDS = 10
_UPDATE_SECONDS = 0.1
_LARGEST_REPLY = 1 << 22
_EARLY_ENDINGS = {
    "length": "The model reached its limit of tokens.",
    "content_filter": "The endpoint's content filter stopped it.",
    "abort": "The endpoint aborted it.",
    "error": "The endpoint met an error.",
}


def chat(
    endpoint: Endpoint, brief: str, on_text: OnText, is_cancelled: Callable[[], bool]
) -> Answer:
    """Returns the answer, which is truncated if anything went wrong after its first words."""
    exchange = _Exchange(endpoint, brief)
    try:
        problem = asyncio.run(_attend(exchange, on_text, is_cancelled, endpoint.seconds))
    except KeyboardInterrupt:
        if not exchange.text.strip():
            raise
        problem = _CANCELLED
    if not (text := plain_text(exchange.text).lstrip()):
        raise UserError(problem or "The model's answer was empty.")
    return Answer(text, remark(exchange.model), endpoint.base_url, time.time(), brief, problem)


async def _attend(
    exchange: "_Exchange", on_text: OnText, is_cancelled: Callable[[], bool], time_limit: float
) -> str | None:
    """Returns why the answer is incomplete. Leaving early closes the connection."""
    deadline, reported = time.monotonic() + time_limit, ""
    task = asyncio.create_task(exchange.run())
    while not task.done():
        if is_cancelled():
            return _CANCELLED
        if time_limit and time.monotonic() > deadline:
            return f"The endpoint took longer than the {time_limit:g} seconds of model_seconds."
        await asyncio.wait([task], timeout=_UPDATE_SECONDS)
        if exchange.text != reported:
            reported = exchange.text
            on_text(plain_text(reported).lstrip())
    return task.result()


class _Exchange:
    def __init__(self, endpoint: Endpoint, brief: str) -> None:
        self._endpoint, self._brief, self._key = endpoint, brief, endpoint.key()
        self.model, self.text = endpoint.model, ""
        self._is_finished = False

    async def run(self) -> str | None:
        """Returns what went wrong, if anything did."""
        url = self._endpoint.base_url
        try:
            async with self._client() as client:
                self.model = self.model or await self._first_model(client)
                await self._receive(client)
        except UserError as error:
            return str(error)
        except httpx2.ConnectTimeout:
            return f"Cannot connect to {url} within {_CONNECT_SECONDS} seconds."
        except httpx2.ConnectError as error:
            return f"Cannot connect to {url}: {_reason(error)}."
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            return f"The connection to {url} failed: {_reason(error)}."
        return None

    def _client(self) -> httpx2.AsyncClient:
        try:
            return httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                follow_redirects=False,  # the user agreed to this address only
                # What is meant for this machine must not leave it through a proxy.
                trust_env=not is_on_this_machine(self._endpoint.url),
            )
        except (ImportError, ValueError, OSError) as error:
            raise UserError(
                f"The proxy or the certificates in your environment cannot be used: {error}"
            ) from None

    async def _first_model(self, client: httpx2.AsyncClient) -> str:
        async with client.stream("GET", f"{self._endpoint.base_url}/models") as response:
            await _require_success(response)
            listed = decoded(await _body(response), ModelList).data
        if not listed:
            raise UserError("The endpoint lists no model. Name one in model_name.")
        return listed[0].id

    async def _receive(self, client: httpx2.AsyncClient) -> None:
        # Servers disagree about the name of the limit on tokens, so the limit here is on text.
        messages = [{"role": "user", "content": self._brief}]
        request = {"model": self.model, "messages": messages, "stream": True}
        async with client.stream("POST", self._endpoint.url, json=request) as response:
            await _require_success(response)
            if "text/event-stream" not in response.headers.get("content-type", "").lower():
                self._take(await _body(response))
                return
            async for event in httpx2.EventSource(response):
                if event.data.strip() == "[DONE]":
                    return
                if event.data:
                    self._take(event.data)
                if self._is_finished:
                    return
        raise UserError("The endpoint closed the stream before the answer's end.")

    def _take(self, data: bytes | str) -> None:
        completion = decoded(data, Completion)
        if completion.error:
            raise UserError(f"The endpoint reported an error: {complaint_in(data)}")
        if not completion.choices:  # it only counts tokens
            return
        choice = completion.choices[0]
        self.text += choice.text
        if len(self.text) > LONGEST_ANSWER:
            self.text = self.text[:LONGEST_ANSWER]
            raise UserError(f"It grew beyond {LONGEST_ANSWER:,} characters.")
        if choice.finish_reason in _EARLY_ENDINGS:
            raise UserError(_EARLY_ENDINGS[choice.finish_reason])
        self._is_finished = bool(choice.finish_reason)


async def _require_success(response: httpx2.Response) -> None:
    if response.has_redirect_location:
        raise UserError(
            f"The endpoint redirects to {remark(response.headers['location'])}, and Trainmedic "
            "follows no redirect. If you trust that address, enter it as the endpoint."
        )
    if not response.is_success:
        retry_after = response.headers.get("retry-after", "")
        raise refusal(response.status_code, await _body(response), retry_after)


async def _body(response: httpx2.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > _LARGEST_REPLY:
            raise UserError("The endpoint's reply is larger than 4 MiB.")
    return bytes(body)


def _reason(error: BaseException) -> str:
    """Returns the system's own words where there are any, such as "Connection refused"."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ConnectionError) and cause.errno:
            return os.strerror(cause.errno)
        if isinstance(cause, BaseExceptionGroup):  # one for each of the host's addresses
            cause = cast(BaseExceptionGroup[BaseException], cause).exceptions[0]
        else:
            cause = cause.__cause__ or cause.__context__
    return remark(str(error)).rstrip(".") or type(error).__name__
