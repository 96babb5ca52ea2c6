"""Read-only files that are kept in the snapshot, at paths where no mount is."""

import os
import zlib

_files: dict[str, bytes] = {}
_folders: dict[str, set[str]] = {"/": set()}
# Many time zones are the same file under another name, and share their bytes.
_distinct: dict[bytes, bytes] = {}


def add_file(path: str, content: bytes) -> None:
    packed = zlib.compress(content)
    _files[path] = _distinct.setdefault(packed, packed)
    _enter(path)


def add_folder(path: str) -> None:
    if path not in _folders:
        _folders[path] = set()
        _enter(path)


def _enter(path: str) -> None:
    folder, name = os.path.split(path)
    add_folder(folder)
    _folders[folder].add(name)


def is_file(path: str) -> bool:
    return path in _files


def is_folder(path: str) -> bool:
    return path in _folders


def read(path: str) -> bytes:
    return zlib.decompress(_files[path])


def names(folder: str) -> list[str]:
    return sorted(_folders[folder])
