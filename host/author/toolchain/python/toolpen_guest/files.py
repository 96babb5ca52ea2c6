"""Mends file access: permission bits, devices, renames between mounts, `..` out of a mount, and the files in `memory`.

The real call comes first, and the rest is tried only where it finds nothing, so a mount always wins.
"""

import builtins
import errno
import io
import os
import posix
import stat
from collections.abc import Callable, Iterator
from typing import IO, Any, Self

from . import memory, positions
from .patching import put, put_builtins

type Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

NULL = "/dev/null"
STREAMS = {"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2, "/dev/fd/0": 0, "/dev/fd/1": 1, "/dev/fd/2": 2}
READ_ONLY = ("/skills/", "/packages/")
# The time of the files in memory is the start of 2000, since a ZIP archive takes none before 1980.
MEMORY_TIME = 946_684_800

_real_open = io.open
# What `chmod` has set, by device and inode. WASI has no permission bits, so they last only for the call.
_permissions: dict[tuple[int, int], int] = {}
_umask = 0o022


def _error(code: int, path: Path) -> OSError:
    return OSError(code, os.strerror(code), os.fspath(path))


def _absolute(path: Path | int) -> str:
    return "" if isinstance(path, int) or not path else os.path.abspath(os.fsdecode(path))


def _reach[T: Path | int](path: T, dir_fd: int | None = None) -> T | str:
    """Resolves a path that climbs out of its mount with `..`, which WASI would refuse to follow."""
    if isinstance(path, int) or dir_fd is not None or ".." not in (text := os.fsdecode(path)):
        return path
    walked = "/"
    for part in os.path.join(os.getcwd(), text).split("/"):
        walked = os.path.normpath(os.path.join(walked, part))
        if part == ".." and memory.is_folder(walked):
            return _absolute(path)
    return path


def _with_permissions(status: os.stat_result) -> os.stat_result:
    kind = stat.S_IFMT(status.st_mode)
    usual = {stat.S_IFDIR: 0o755, stat.S_IFLNK: 0o777}.get(kind, 0o644)
    fields: Any = status.__reduce__()[1]
    mode = kind | _permissions.get((status.st_dev, status.st_ino), usual)
    return os.stat_result((mode, *fields[0][1:]), fields[1])


def _status_in_memory(path: str) -> os.stat_result | None:
    if memory.is_file(path):
        mode, size = stat.S_IFREG | 0o644, len(memory.read(path))
    elif memory.is_folder(path):
        mode, size = stat.S_IFDIR | 0o755, 0
    elif path == NULL or path in STREAMS:
        mode, size = stat.S_IFCHR | 0o666, 0
    else:
        return None
    times = {f"st_{kind}time_ns": MEMORY_TIME * 10**9 for kind in "amc"}
    return os.stat_result((mode, abs(hash(path)), -1, 1, 0, 0, size, *[MEMORY_TIME] * 3), times)


def _stat(path: Path | int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> os.stat_result:
    try:
        return _with_permissions(posix.stat(_reach(path, dir_fd), dir_fd=dir_fd, follow_symlinks=follow_symlinks))
    except FileNotFoundError:
        if status := _status_in_memory(_absolute(path)):
            return status
        raise


def _lstat(path: Path, *, dir_fd: int | None = None) -> os.stat_result:
    return _stat(path, dir_fd=dir_fd, follow_symlinks=False)


def _chmod(path: Path | int, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
    status = _stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)
    is_kept = not _absolute(path).startswith("/tmp/")
    if is_kept and stat.S_IMODE(mode) != stat.S_IMODE(status.st_mode):
        told = f"toolpen: the mode {stat.S_IMODE(mode):o} of {path!s} lasts only for this call, and does not land\n"
        os.write(2, told.encode(errors="replace"))
    _permissions[status.st_dev, status.st_ino] = stat.S_IMODE(mode)


def _chown(path: Path | int, uid: int, gid: int, **options: Any) -> None:
    status = _stat(path, **options)
    if uid not in (-1, status.st_uid) or gid not in (-1, status.st_gid):
        raise PermissionError(errno.EPERM, "a file's owner cannot be changed in the sandbox")


def _set_umask(mask: int) -> int:
    global _umask
    previous, _umask = _umask, mask & 0o777
    return previous


def _access(path: Path, mode: int, *, effective_ids: bool = False, **options: Any) -> bool:
    try:
        status = _stat(path, **options)
    except OSError:
        return False
    is_in_memory = status.st_dev == -1 and not stat.S_ISCHR(status.st_mode)
    if mode & os.W_OK and (is_in_memory or f"{_absolute(path)}/".startswith(READ_ONLY)):
        return False
    wanted = {os.R_OK: stat.S_IRUSR, os.W_OK: stat.S_IWUSR, os.X_OK: stat.S_IXUSR}
    return all(status.st_mode & bit for asked, bit in wanted.items() if mode & asked)


def _listdir(path: Path | None = None) -> list[str] | list[bytes]:
    path = "." if path is None else path
    try:
        return posix.listdir(_reach(path))
    except FileNotFoundError:
        folder = _absolute(path)
        # The mounts are not known here, so a listing of the root would be incomplete.
        if folder == "/" or not memory.is_folder(folder):
            raise
    names = memory.names(folder)
    return names if isinstance(os.fspath(path), str) else [os.fsencode(name) for name in names]


class DirEntry:
    """An entry of `os.scandir`, whose `stat` agrees with `os.stat`."""

    __slots__ = ("_real", "name", "path")
    __class_getitem__ = classmethod(type(list[int]))  # type: ignore[var-annotated]

    def __init__(self, folder: Any, name: Any, real: Any = None) -> None:
        self.name, self._real = name, real
        self.path = os.path.join(folder, name)

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._real.is_dir(follow_symlinks=follow_symlinks)) if self._real else os.path.isdir(self.path)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._real.is_file(follow_symlinks=follow_symlinks)) if self._real else os.path.isfile(self.path)

    def is_symlink(self) -> bool:
        return bool(self._real and self._real.is_symlink())

    def is_junction(self) -> bool:
        return False


class _Scan:
    """What `os.scandir` returns."""

    def __init__(self, entries: list[DirEntry]) -> None:
        self._entries: Iterator[DirEntry] = iter(entries)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DirEntry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def _scandir(path: Path | None = None) -> _Scan:
    folder: Any = "." if path is None else os.fspath(path)
    try:
        with posix.scandir(_reach(folder)) as entries:
            spell = os.fsdecode if isinstance(folder, str) else os.fsencode
            return _Scan([DirEntry(folder, spell(entry.name), entry) for entry in entries])
    except FileNotFoundError:
        pass
    return _Scan([DirEntry(folder, name) for name in _listdir(folder)])


def _nameless_file() -> int:
    """Opens an empty file that nothing else can reach, which serves as the null device."""
    path = f"/tmp/.null-{os.urandom(8).hex()}"
    descriptor = posix.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
    posix.unlink(path)
    return descriptor


def _open_descriptor(path: Path, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    return _nameless_file() if path == NULL else posix.open(_reach(path, dir_fd), flags, mode, dir_fd=dir_fd)


class _MemoryFile(io.BytesIO):
    name = ""
    mode = "rb"


def _open(
    file: Path | int,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: positions.Opener | None = None,
) -> IO[Any]:
    try:
        return positions.open_file(_reach(file), mode, buffering, encoding, errors, newline, closefd, opener)
    except FileNotFoundError:
        path = _absolute(file)
        if not _status_in_memory(path):
            raise
    if path in STREAMS:
        return _real_open(STREAMS[path], mode.replace("a", "w"), buffering, encoding, errors, newline, closefd=False)
    if path == NULL:
        return _real_open(path, mode, buffering, encoding, errors, newline, opener=lambda *_: _nameless_file())
    if memory.is_folder(path):
        raise _error(errno.EISDIR, path)
    if set(mode) & set("wax+"):
        raise _error(errno.EROFS, path)
    content = _MemoryFile(memory.read(path))
    content.name = path
    reader = io.BufferedReader(content)
    return reader if "b" in mode else io.TextIOWrapper(reader, encoding, errors, newline)


def _rename(src: Path, dst: Path, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None) -> None:
    """Renames, or else copies and removes. The call is one transaction, so nobody sees the steps between."""
    try:
        return posix.replace(
            _reach(src, src_dir_fd), _reach(dst, dst_dir_fd), src_dir_fd=src_dir_fd, dst_dir_fd=dst_dir_fd
        )
    except OSError as error:
        if error.errno != errno.EXDEV or src_dir_fd is not None or dst_dir_fd is not None or os.path.islink(src):
            raise
    import shutil

    source, target = os.fsdecode(src), os.fsdecode(dst)
    if os.path.isdir(source):
        if os.path.lexists(target):
            os.rmdir(target)
        shutil.copytree(source, target, symlinks=True)
        shutil.rmtree(source)
    else:
        # A rename replaces a link, where a copy would write through it.
        if os.path.islink(target):
            os.unlink(target)
        shutil.copyfile(source, target)
        shutil.copystat(source, target)
        os.unlink(source)


def _reaching(function: Callable[..., object]) -> Callable[..., object]:
    def call(path: Path, *args: object, **options: Any) -> object:
        return function(_reach(path, options.get("dir_fd")), *args, **options)

    return call


def _not_a_terminal(fd: int = 1) -> os.terminal_size:
    raise OSError(errno.ENOTTY, os.strerror(errno.ENOTTY))


def install() -> None:
    for name in "chdir", "mkdir", "readlink", "remove", "rmdir", "truncate", "unlink", "utime":
        put_builtins(os, **{name: _reaching(getattr(posix, name))})
    put_builtins(os, stat=_stat, lstat=_lstat, fstat=lambda fd: _with_permissions(posix.fstat(fd)), access=_access)
    put_builtins(os, chmod=_chmod, fchmod=_chmod, chown=_chown, fchown=_chown, umask=_set_umask)
    put_builtins(os, listdir=_listdir, scandir=_scandir, open=_open_descriptor, rename=_rename, replace=_rename)
    put_builtins(os, get_terminal_size=_not_a_terminal)
    put(os, DirEntry=DirEntry)
    put_builtins(io, open=_open)
    put(builtins, open=io.open)
