"""Keeps one MCP connection for all of a pen's runs, and makes another when that one has died."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, TypeVar

import anyio
from mcp import Client, ClientSession, MCPError, types

from ._transports import Streams
from ._types import ToolpenError, closed

# In this revision a question is a call's result, so it cannot reach another run's callback.
REVISION = "2026-07-28"

T = TypeVar("T")
Transport = Callable[[], AbstractAsyncContextManager[Streams]]


class Server:
    """The way to a server, which is started or reached at the first exchange after each failure."""

    def __init__(self, transport: Transport, client: str, timeout: float) -> None:
        self._timeout = timeout
        self._transport = transport
        self._client = client
        self._current: _Connection | None = None
        self._connections: set[_Connection] = set()
        self._is_closed = False

    async def start(self) -> None:
        """Returns once the server answers. The MCP client's own greeting would give up after 10 s."""
        greeting = types.DiscoverRequest(params=types.RequestParams())
        await self.exchange(lambda session: session.send_request(greeting, types.DiscoverResult))

    async def exchange(self, talk: Callable[[ClientSession], Awaitable[T]]) -> T:
        """Runs `talk` once, on one connection. It is cancelled if that ends, even while it waits for a person."""
        connection = self._connection()

        async def when_ready() -> T:
            return await talk(await asyncio.shield(connection.session))

        task = asyncio.create_task(when_ready())
        connection.exchanges += 1
        try:
            await asyncio.wait([task, connection.task], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
        except MCPError as error:
            if error.code != types.CONNECTION_CLOSED or connection.is_alive:
                raise _translate(error) from None
            await asyncio.wait([connection.task])
        finally:
            task.cancel()
            connection.exchanges -= 1
            self._end_replaced()
        raise closed() if self._is_closed else _failure(connection.task.result())

    def renew(self) -> None:
        """Sends later exchanges to a new server. The old one ends once it has finished its own."""
        self._current = None
        self._end_replaced()

    async def close(self) -> None:
        """Ends the connection, and with it a server that was started."""
        self._is_closed = True
        for connection in self._connections:
            connection.scope.cancel()
        if self._connections:
            await asyncio.wait([connection.task for connection in self._connections])

    def _end_replaced(self) -> None:
        for connection in self._connections:
            if connection is not self._current and connection.is_alive and not connection.exchanges:
                connection.scope.cancel()

    def _connection(self) -> "_Connection":
        if self._is_closed:
            raise closed()
        if not (self._current and self._current.is_alive):
            self._current = connection = _Connection(self._transport, self._client, self._timeout)
            self._connections.add(connection)
            connection.task.add_done_callback(lambda _: self._connections.discard(connection))
        return self._current


class _Connection:
    """An MCP client in a task of its own, so that its failure cancels no caller. The task returns why it ended."""

    def __init__(self, transport: Transport, client: str, timeout: float) -> None:
        self._client = types.Implementation(name=client, version="1")
        self._timeout = timeout
        self.is_alive = True
        self.exchanges = 0
        self.scope = anyio.CancelScope()
        self.session: asyncio.Future[ClientSession] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._hold(transport))

    async def _hold(self, transport: Transport) -> Exception:
        try:
            with self.scope:
                async with transport() as streams:
                    await self._relay(streams)
        except Exception as error:  # noqa: BLE001 - `exchange` reports it to each caller.
            return error
        finally:
            self.is_alive = False
        return ConnectionError("the connection ended")

    async def _relay(self, streams: Streams) -> None:
        """Passes the server's messages on to the client, which would tell nobody when they end."""
        incoming, outgoing = streams
        send, receive = anyio.create_memory_object_stream[Any]()
        client = Client(
            nullcontext((receive, outgoing)),
            mode=REVISION,
            client_info=self._client,
            elicitation_callback=_decline,
            read_timeout_seconds=self._timeout,
            cache=None,
        )
        async with receive, client, send:
            self.session.set_result(client.session)
            try:
                async for message in incoming:
                    await send.send(message)
            finally:
                self.is_alive = False


async def _decline(context: object, params: object) -> types.ElicitResult:
    """Declares that this client can be asked. `_toolbox` answers the questions."""
    return types.ElicitResult(action="decline")


def _translate(error: MCPError) -> ToolpenError:
    if isinstance(error.data, dict) and "code" in error.data:
        return ToolpenError(error.data["code"], error.message)
    if error.code == types.CONNECTION_CLOSED:
        return _failure(error)
    if error.code == types.REQUEST_TIMEOUT:
        return ToolpenError(
            "timeout", "the server did not answer in time, so the request is cancelled: raise `timeout`"
        )
    return ToolpenError("protocol", f"the server refused the request: {error.message}")


def _failure(cause: BaseException) -> ToolpenError:
    while group := getattr(cause, "exceptions", None):
        cause = group[0]
    if isinstance(cause, ToolpenError):
        return ToolpenError(cause.code, cause.message)
    advice = "The next call tries again. A call in flight may have run: see its run's `show`."
    return ToolpenError("server_failed", f"no answer from toolpen's server: {str(cause) or repr(cause)}\n{advice}")
