"""The two ways to a server: a child process on stdio, and Streamable HTTP."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from threading import Thread
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from ._types import ToolpenError

CONNECT_SECONDS = 30
LAST_WORDS_SECONDS = 1
LAST_WORDS_LINES = 10

# The MCP client's pair of streams, whose types it keeps private.
Streams = tuple[Any, Any]

log = logging.getLogger("toolpen")


@asynccontextmanager
async def child(command: list[str], environment: dict[str, str]) -> AsyncIterator[Streams]:
    """Starts a server, and logs its stderr. If the server ends by itself, this raises with its last lines."""
    server = StdioServerParameters(command=command[0], args=command[1:], env={"TOOLPEN_LOG": "warn", **environment})
    last_lines: deque[str] = deque(maxlen=LAST_WORDS_LINES)
    reading, writing = os.pipe()
    reader = Thread(target=_log_lines, args=(reading, last_lines), name="toolpen log", daemon=True)
    reader.start()
    with os.fdopen(writing, "w") as stderr:
        async with stdio_client(server, errlog=stderr) as streams:
            yield streams
    await asyncio.to_thread(reader.join, LAST_WORDS_SECONDS)
    raise ConnectionError("\n".join(["its process ended", *last_lines]))


def _log_lines(descriptor: int, last_lines: deque[str]) -> None:
    with os.fdopen(descriptor, errors="replace") as lines:
        for line in map(str.rstrip, lines):
            last_lines.append(line)
            log.warning("%s", line)


def is_http_url(url: str) -> bool:
    try:
        parsed = httpx2.URL(url)
    except (TypeError, httpx2.InvalidURL):
        return False
    return parsed.scheme in ("http", "https") and bool(parsed.host)


@asynccontextmanager
async def http(url: str, token: str) -> AsyncIterator[Streams]:
    """Reaches a server. The default limits on a reply's wait and size, and on connections, are too low for calls."""
    client = httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {token}"},
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"response": [_require_authorized]},
    )
    async with client, streamable_http_client(url, http_client=client, max_sse_event_size=None) as streams:
        yield streams


async def _require_authorized(response: httpx2.Response) -> None:
    """The MCP client would report this status as any other error."""
    if response.status_code == 401:
        raise ToolpenError("unauthorized", "the server refused the token: make one with `toolpen token create`")
