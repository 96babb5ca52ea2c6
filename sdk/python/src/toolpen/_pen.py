"""The async API: a pen, which is one server and its operator's folder, and the runs in it."""

import asyncio
import os
import uuid
from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import Any, cast, final

from mcp.types import Tool

from . import _transports
from ._operator import Operator
from ._server import Server
from ._toolbox import Toolbox, toolbox
from ._types import Approver, Call, Effects, Json, Review, StrPath, ToolpenError, absolute, closed
from ._workspace import All, subfolder

CLIENT = "python"
TIMEOUT_SECONDS = 3600
# These can add a trust root, which a server reads only when it starts.
TRUSTING_COMMANDS = {"init", "pin", "trust"}


def open(
    folder: StrPath,
    workspaces: StrPath | None = None,
    *,
    client: str = CLIENT,
    state: StrPath | None = None,
    binary: StrPath | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> "Pen":
    """Serves an operator's folder, which is made if it is new. Use it with `async with`, or await it.

    Each run's workspace is a subfolder of `workspaces`. `client` is the name on the calls' records. `timeout` is the
    longest wait for one reply or command, in seconds.
    """
    operator = Operator(folder, state, binary, timeout)
    root = None if workspaces is None else absolute("workspaces", workspaces)
    serve = [operator.binary, f"--dir={operator.folder}", "serve", *_mount(root)]
    server = Server(partial(_transports.child, serve, operator.environment), client, timeout)

    async def prepare() -> None:
        await operator.create_folder()
        try:
            if root:
                root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ToolpenError("bad_mount", f"cannot create `workspaces`: {error}") from error

    return Pen(server, operator, root, client, prepare)


def connect(
    url: str,
    token: str,
    folder: StrPath | None = None,
    *,
    state: StrPath | None = None,
    binary: StrPath | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> "Pen":
    """Reaches `toolpen serve --http`. Only with its operator's `folder` can the pen pin, show, approve and undo."""
    if not _transports.is_http_url(url):
        raise ToolpenError("usage", "`url` is not a URL: give the one that `toolpen serve --http` prints")
    if not (isinstance(token, str) and token.isascii() and token.isprintable() and token.split() == [token]):
        # The HTTP client's own error would quote it.
        raise ToolpenError("unauthorized", "the token is empty or has stray characters, such as a line break")
    operator = None if folder is None else Operator(folder, state, binary, timeout)
    return Pen(Server(partial(_transports.http, url, token), CLIENT, timeout), operator)


@final
class Pen:
    """One server for many runs. `open` and `connect` make one."""

    def __init__(
        self,
        server: Server,
        operator: Operator | None,
        workspaces: Path | None = None,
        client: str | None = None,
        prepare: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._server = server
        self._operator = operator
        self._workspaces = workspaces
        self._client = client
        self._prepare = prepare
        self._loop: asyncio.AbstractEventLoop | None = None

    def __await__(self) -> Generator[Any, None, "Pen"]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> "Pen":
        try:
            if self._prepare:
                await self._prepare()
            await self._server.start()
        except BaseException:
            await self.close()
            raise
        self._loop = asyncio.get_running_loop()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends the pen's calls, commands and server. It goes on to the end even if the caller is cancelled."""
        await asyncio.shield(asyncio.gather(*(part.close() for part in (self._server, self._operator) if part)))

    def run(
        self, workspace: StrPath | All | EllipsisType = ..., *, id: str | None = None, approve: Approver | None = None
    ) -> "Run":
        """One conversation, which sees only `workspace`. An earlier run's `id` continues that run.

        `toolpen.ALL` is all of them. Only a pen without `workspaces` may leave it out, which means the same.
        `approve` is asked about each call that waits: `True` approves, `False` rejects, and anything else leaves it.
        """
        if self._loop is None:
            raise closed()
        run = {"id": uuid.uuid4().hex if id is None else id}
        if within := subfolder(workspace, self._workspaces):
            run["within"] = within
        return Run(run["id"], within, toolbox(self._server, self._loop, run, approve), self, is_new=id is None)

    async def pin_skills(
        self,
        name: str,
        dir: StrPath,
        *,
        effects: Effects | None = None,
        require: Iterable[str] = (),
        accept: Iterable[str] = (),
    ) -> Json:
        """Pins a folder of skills, or upgrades their pin. The tools are `NAME_read_skill` and `NAME_run_script`."""
        source = str(absolute("dir", dir))
        consent = _consent(effects, require, accept)
        return await self.command("pin", f"--skills={name}", source, *_mount(self._workspaces), *consent)

    async def pin_sample(
        self,
        name: str,
        *,
        target: StrPath | None = None,
        sites: Iterable[str] = (),
        effects: Effects | None = None,
        require: Iterable[str] = (),
        accept: Iterable[str] = (),
    ) -> Json:
        """Pins a built-in sample, such as `files`, on `target` or else the workspaces. `web` takes `sites`."""
        await self._require_operator().require_adopted()
        folder = self._workspaces if target is None else absolute("target", target)
        given = ",".join(_each(sites)) if name == "web" else folder
        sample = f"{name}={given}" if given else name
        printed = await self.command("init", f"--with={sample}", *_consent(effects, require, accept))
        return cast(Json, printed["packs"][0])

    async def command(self, *arguments: str) -> Json:
        """Runs any of toolpen's commands on the operator's folder, with `--json`, and returns its object."""
        operator = self._require_operator()
        if TRUSTING_COMMANDS.isdisjoint(arguments):
            return await operator.command(*arguments)
        # An idle server would warn of the new key meanwhile, and a call may start another before that is trusted.
        self._server.renew()
        try:
            return await operator.command(*arguments)
        finally:
            self._server.renew()

    def _owns(self, shown: Json, within: str | None) -> bool:
        """Whether a run is this client's, in these workspaces, and in `within`, as far as the pen knows each."""
        folder = self._workspaces and os.path.realpath(self._workspaces)
        return (
            self._client in (None, shown["client"])
            and folder in (None, (shown.get("mounts") or {}).get("workspace"))
            and within in (None, shown.get("within"))
        )

    def _require_operator(self) -> Operator:
        if self._operator is None:
            message = "only the operator can do this: give `connect` the server's `folder`, or run toolpen on its host"
            raise ToolpenError("no_folder", message)
        return self._operator


class Run:
    """The calls of one conversation. `Pen.run` makes one."""

    def __init__(self, id: str, within: str | None, toolbox: Toolbox, pen: Pen, *, is_new: bool) -> None:
        self.id = id
        self._within = within
        self._is_new = is_new
        self._toolbox = toolbox
        self._pen = pen

    async def tools(self) -> list[Tool]:
        """The tools that the run may call, as MCP describes them."""
        return await self._toolbox.tools()

    async def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Call:
        """Calls a tool. It raises if the call is refused, fails or still waits for approval."""
        return await self._toolbox.call(name, {} if arguments is None else arguments)

    async def show(self) -> Review:
        """The run's net change: what has landed, and what waits."""
        shown = await self._pen.command("show", f"--run={self.id}")
        # The server refuses calls in another's run, but an operator's command takes any id.
        if not (self._is_new or self._pen._owns(shown, self._within)):
            raise ToolpenError("run_taken", f"the run {self.id} is another client's or workspace's: use another id")
        return cast(Review, shown)

    async def approve(self, review: Review) -> Json:
        """Lands exactly what waited when `show` gave `review`."""
        if not (isinstance(review, Mapping) and review.get("digest")):
            raise ToolpenError("usage", "the review has no changes: pass what `show` returns once some wait")
        return await self._decide("approve", f"--digest={review['digest']}")

    async def reject(self) -> Json:
        """Drops all that waits."""
        return await self._decide("reject")

    async def undo(self, *, merge: bool = False) -> Json:
        """Takes back all that has landed, or nothing. With `merge`, later edits stay where they do not overlap."""
        return await self._decide("undo", *(["--merge"] if merge else []))

    async def _decide(self, name: str, *options: str) -> Json:
        if not self._is_new:
            await self.show()
        return await self._pen.command(name, f"--run={self.id}", *options)


def _mount(workspaces: Path | None) -> list[str]:
    return [f"--mount=workspace={workspaces}"] if workspaces else []


def _consent(effects: Effects | None, require: Iterable[str], accept: Iterable[str]) -> list[str]:
    return ["--yes", *_options("effects", effects or ()), *_options("require", require), *_options("accept", accept)]


def _options(name: str, values: Iterable[str]) -> list[str]:
    """Joins each value to its option, so that one which begins with `-` stays a value."""
    return [f"--{name}={value}" for value in _each(values)]


def _each(values: Iterable[str]) -> Iterable[str]:
    return [values] if isinstance(values, str) else values
