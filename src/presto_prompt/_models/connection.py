"""Post one body, and hand back whatever the server answered."""

import asyncio
from functools import cache
from urllib.parse import urlencode

import httpx2

from presto_prompt._models.access import Access
from presto_prompt._models.answers import LARGEST_ANSWER, Answer
from presto_prompt._models.base import CallError
from presto_prompt._models.presets import address_of
from presto_prompt._models.redaction import Redactor
from presto_prompt._prompt.model import Api

_NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.ProxyError,
)
# Idle connections are given up before uvicorn closes them, at 5 seconds.
_LIMITS = httpx2.Limits(keepalive_expiry=4)
_LARGEST_ERROR = 1_000_000
_HEADERS = {
    "Accept": "application/json",
    "Accept-Encoding": "identity",
    "Content-Type": "application/json",
    "User-Agent": "presto-prompt",
}


class Connection:
    """Kept-alive connections to one endpoint, for use in the event loop that created them.

    Each request in flight has a client of its own. A shared client scans all its connections
    twice per request, which makes the cost of a request grow with concurrency.
    """

    def __init__(self, access: Access, redactor: Redactor, timeout: float) -> None:
        self.loop = asyncio.get_running_loop()
        self._access = access
        self._query = f"?{urlencode(access.query)}" if access.query else ""
        self._headers = cache(access.headers)
        self._redactor = redactor
        self._timeout = timeout
        self._tls = httpx2.create_ssl_context()
        self._turn = asyncio.Lock()
        self._clients: list[httpx2.AsyncClient] = []
        self._idle: list[httpx2.AsyncClient] = []
        redactor.guard_logs()

    async def post(self, api: Api, model: str, body: str) -> Answer | None:
        """The server's answer, whatever its status, or None for a success that is too large.

        Raises `CallError` when there is no answer.
        """
        await self._take_turn()
        address, headers = (
            address_of(api, model, self._access.url) + self._query,
            self._headers(api),
        )
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            async with (
                asyncio.timeout(self._timeout),
                client.stream("POST", address, content=body, headers=headers) as response,
            ):
                most = LARGEST_ANSWER if response.is_success else _LARGEST_ERROR
                content = await _read(response, most)
            # A cookie could tie later requests to a session that the user never chose.
            client.cookies.clear()
            if len(content) > LARGEST_ANSWER and response.is_success:
                return None
            text = content[:most].decode(response.encoding or "utf-8", "replace")
            return Answer(response.status_code, response.headers, text)
        except TimeoutError:
            failure = CallError(
                f"{self._access.url} gave no answer in {self._timeout:g} seconds. If the model is "
                "slow, lower --concurrency or raise --timeout.",
                "transient",
                spent=True,
            )
        except (httpx2.RequestError, OSError) as error:
            failure = self._no_answer(error)
        finally:
            self._idle.append(client)
        # Raised out here so that httpx2's error, which holds the request, is not chained to it.
        raise failure

    async def close(self) -> None:
        for client in self._clients:
            await client.aclose()
        self._redactor.release_logs()

    async def _take_turn(self) -> None:
        # Requests that start together advance in lockstep, so each waits for the CPU time of
        # all, and so do their replies. Starting one per turn of the loop spreads them for good.
        async with self._turn:
            await asyncio.sleep(0)

    def _new_client(self) -> httpx2.AsyncClient:
        # With a transport of its own, a client ignores HTTP_PROXY.
        direct = httpx2.AsyncHTTPTransport(verify=self._tls, limits=_LIMITS)
        client = httpx2.AsyncClient(
            headers=_HEADERS,
            timeout=httpx2.Timeout(None, connect=min(10, self._timeout / 2)),
            verify=self._tls,
            limits=_LIMITS,
            transport=direct if self._access.is_loopback else None,
            follow_redirects=False,
        )
        self._clients.append(client)
        return client

    def _no_answer(self, cause: BaseException) -> CallError:
        reason = self._redactor.message(str(cause)).rstrip(".") or type(cause).__name__
        if isinstance(cause, _NEVER_SENT):
            return CallError(
                f"Cannot connect to {self._access.url} ({reason}). Check the address, your "
                "network and that the server is running.",
                "transient",
            )
        return CallError(
            f"The connection to {self._access.url} broke before the answer came ({reason}). "
            "Check your network and the server's log.",
            "transient",
            spent=True,
        )


async def _read(response: httpx2.Response, most: int) -> bytearray:
    """The body, or its start once that has more than so many bytes."""
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > most:
            break
    return content
