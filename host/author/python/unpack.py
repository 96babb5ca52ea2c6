"""Turns the wheel on stdin into a pack's archive on stdout: its files, without native code, and their bytecode."""

import contextlib
import importlib.util
import io
import marshal
import re
import sys
import warnings
import zipfile

NATIVE = re.compile(r"\.(so(\.\d+)*|pyd|dylib|dll)$")
# Of what a wheel installs elsewhere, only its libraries can be imported.
ELSEWHERE = re.compile(r"^[^/]+\.data/(?:(purelib|platlib)/)?")
# Bytecode that is valid whatever its source's time, which a pack does not hold.
UNCHECKED = (1).to_bytes(4, "little")


def installed(wheel: zipfile.ZipFile) -> dict[str, bytes]:
    """The files that can be imported or read, by their paths among the packages."""
    files = {}
    for entry in wheel.infolist():
        moved = ELSEWHERE.match(entry.filename)
        path = entry.filename[moved.end() :] if moved else entry.filename
        # A wheel's own bytecode could differ from its source.
        if not (entry.is_dir() or path.endswith(".pyc") or (moved and not moved[1])):
            files[path] = b"" if NATIVE.search(path) else wheel.read(entry)
    return files


def drop_native_code(files: dict[str, bytes]) -> None:
    """Lists in NATIVE, beside the metadata, each native module that has no Python of the same name to stand in."""
    lost = []
    for path in [path for path in files if NATIVE.search(path)]:
        del files[path]
        folder, slash, name = path.rpartition("/")
        stem = folder + slash + name.partition(".")[0]
        # mypyc compiles a package's own modules, and adds one more that only they use.
        if f"{stem}.py" not in files and not stem.endswith("__mypyc"):
            lost.append(stem.replace("/", "."))
    for path in [path for path in files if path.endswith(".dist-info/METADATA")]:
        files[path.removesuffix("METADATA") + "NATIVE"] = "\n".join(lost).encode()


def add_bytecode(files: dict[str, bytes]) -> None:
    for path, source in [(path, source) for path, source in files.items() if path.endswith(".py")]:
        # A file that does not compile may be a template. If it is imported after all, it fails then.
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            code = compile(source, f"/packages/{path}", "exec", dont_inherit=True)
            header = importlib.util.MAGIC_NUMBER + UNCHECKED + importlib.util.source_hash(source)
            files[importlib.util.cache_from_source(path)] = header + marshal.dumps(code)


def sized(content: bytes) -> bytes:
    """The bytes, after their length in LEB128."""
    length, digits = len(content), bytearray()
    while length > 0x7F:
        digits.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*digits, length]) + content


def main() -> None:
    warnings.simplefilter("ignore")
    files = installed(zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read())))
    drop_native_code(files)
    add_bytecode(files)
    sys.stdout.buffer.write(b"\0files")
    for path in sorted(files, key=str.encode):
        sys.stdout.buffer.write(sized(path.encode()) + sized(files[path]))


main()
