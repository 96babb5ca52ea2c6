"""Lists and calls one run's tools, and puts the server's questions to that run's callback."""

import asyncio
import inspect
import json
import logging
import sys
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

from mcp import ClientSession, types
from mcp.types import Tool
from pydantic import TypeAdapter

from ._loop import await_on, block_on
from ._server import Server
from ._types import Approval, Approver, Call, Json, ToolpenError

RUN = "toolpen/run"
CALL = "toolpen/call"
# The server takes an answer for 10 minutes.
APPROVAL_SECONDS = 595
# The server reads a message of 128 levels.
MAX_DEPTH = 120
# The server drops a message of over 64 MiB unread, and so cannot answer it. This leaves room for the envelope.
MAX_MEBIBYTES = 63

Reply = types.CallToolResult | types.InputRequiredResult
REPLY: TypeAdapter[Reply] = TypeAdapter(Reply)

log = logging.getLogger("toolpen")


@dataclass(frozen=True)
class Toolbox:
    """All that a framework is given of a run. `tools` and `call` work on any event loop, and `block` on any thread."""

    tools: Callable[[], Coroutine[Any, Any, list[Tool]]]
    call: Callable[[str, Mapping[str, Any]], Coroutine[Any, Any, Call]]
    block: Callable[[Coroutine[Any, Any, Any]], Any]


def toolbox(server: Server, loop: asyncio.AbstractEventLoop, run: Json, approver: Approver | None) -> Toolbox:
    """Binds a run in closures, so that it is no attribute and no argument of what a framework holds."""
    meta = cast(types.RequestParamsMeta, {RUN: run})
    _require_json(run, "bad_run", "the run's id and workspace")

    async def tools() -> list[Tool]:
        return await await_on(loop, server.exchange(lambda session: _list(session, meta)))

    async def call(name: str, arguments: Mapping[str, Any]) -> Call:
        if not (isinstance(arguments, Mapping) and all(isinstance(key, str) for key in arguments)):
            raise ToolpenError("bad_arguments", "the arguments must be a JSON object, whose keys are strings")
        _require_json([name, dict(arguments)], "bad_arguments", "the arguments")
        params = types.CallToolRequestParams(name=name, arguments=dict(arguments), _meta=meta)
        return await await_on(loop, server.exchange(lambda session: _call(session, params, approver)))

    return Toolbox(tools, call, lambda work: block_on(loop, work))


def _require_json(value: object, code: str, what: str) -> None:
    """What cannot be encoded, such as a model's lone surrogate, would end the connection of every run."""
    try:
        size = len(json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise ToolpenError(code, f"{what} cannot be sent as JSON: {error}") from None
    if size > MAX_MEBIBYTES * 2**20:
        raise ToolpenError(code, f"{what} are over {MAX_MEBIBYTES} MiB: send less at once")
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [member for item in level for member in _members(item)]
        if any(isinstance(item, int) and abs(item) > sys.float_info.max for item in level):
            raise ToolpenError(code, f"{what} have a number that is too large: send it as a string")
    if level:
        raise ToolpenError(code, f"{what} are nested over {MAX_DEPTH} levels deep")


def _members(value: object) -> Iterable[object]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()


async def _list(session: ClientSession, meta: types.RequestParamsMeta) -> list[Tool]:
    tools: list[Tool] = []
    cursor = None
    while True:
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor, _meta=meta))
        tools += page.tools
        if (cursor := page.next_cursor) is None:
            return tools


async def _call(session: ClientSession, params: types.CallToolRequestParams, approver: Approver | None) -> Call:
    """Uses `send_request`, since the client's `call_tool` would also list the tools, outside the run."""

    async def send(**answer: object) -> Reply:
        return await session.send_request(types.CallToolRequest(params=params.model_copy(update=answer)), REPLY)

    reply = await send()
    while isinstance(reply, types.InputRequiredResult):
        answers = {key: await _ask(approver, question) for key, question in (reply.input_requests or {}).items()}
        reply = await send(input_responses=answers, request_state=reply.request_state)
    return _ended(reply)


async def _ask(approver: Approver | None, question: types.InputRequest) -> types.ElicitResult:
    """Only `True` approves. With no decision, the call goes on waiting."""
    if approver is None or not isinstance(question, types.ElicitRequest):
        return types.ElicitResult(action="decline")
    try:
        call = cast(Json, question.params.meta)[CALL]
        answer = approver(
            Approval(call["id"], call["run"], call["tool"], call["arguments"], call["diff"], question.params.message)
        )
        if inspect.isawaitable(answer):
            answer = await asyncio.wait_for(answer, APPROVAL_SECONDS)
    except Exception:
        log.exception("the approval callback gave no decision, so the call goes on waiting")
        return types.ElicitResult(action="decline")
    if answer is True:
        return types.ElicitResult(action="accept", content={"approve": True})
    if answer is False:
        return types.ElicitResult(action="accept", content={"approve": False, "reject": True})
    return types.ElicitResult(action="decline")


def _ended(result: types.CallToolResult) -> Call:
    record = (result.meta or {}).get(CALL)
    if record is None:
        raise ToolpenError("protocol", "the server's reply names no call: check that the server is toolpen")
    call = Call(record["id"], record["outcome"], result.content, result.structured_content)
    if result.is_error:
        raise ToolpenError(record.get("code", "tool_error"), call.text, call)
    return call
