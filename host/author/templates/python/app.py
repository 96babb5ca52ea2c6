"""The tools that wit/pack.wit declares."""

from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.tools import Counts


class Tools(exports.Tools):
    def count(self, path: str) -> Counts:
        return measure(read(path))

    def append(self, path: str, line: str) -> Counts:
        text = read(path) if Path(path).exists() else ""
        ending = "\r\n" if "\r\n" in text else "\n"
        if text and not text.endswith("\n"):
            text += ending
        text += line + ending
        try:
            Path(path).write_bytes(text.encode())
        except OSError as error:
            raise Err(f"cannot write {path}: {error.strerror}") from error
        return measure(text)

    def lookup(self, id: int) -> str:
        try:
            with urlopen(f"https://example.com/notes/{id}") as response:
                body: bytes = response.read()
        except HTTPError as error:
            raise Err(f"cannot get note {id}: the server answered {error.code}") from error
        except OSError as error:
            raise Err(f"cannot get note {id}: {error}") from error
        return body.decode(errors="replace")


def read(path: str) -> str:
    try:
        return Path(path).read_bytes().decode()
    except OSError as error:
        raise Err(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Err(f"cannot read {path}: it is not UTF-8") from error


def measure(text: str) -> Counts:
    return Counts(words=len(text.split()), lines=len(text.splitlines()))
