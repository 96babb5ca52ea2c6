"""What a skill's script may expect of the interpreter. It prints "ok", there and under native CPython on Unix.

It needs a working folder that it may write to, and leaves nothing in it. Arguments name the checks to run: by default,
all. What only the sandbox does is checked only there.
"""

import asyncio
import atexit
import concurrent.futures
import contextlib
import datetime
import errno
import fcntl
import getpass
import importlib
import io
import multiprocessing
import os
import pkgutil
import queue
import shutil
import signal
import socket
import sqlite3
import ssl
import stat
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import traceback
import zipfile
import zoneinfo
from collections.abc import Callable, Iterator
from pathlib import Path

IS_SANDBOXED = sys.platform == "wasi"
START = Path.cwd()
CHECKS: dict[str, Callable[[], None]] = {}


def check(function: Callable[[], None]) -> Callable[[], None]:
    CHECKS[function.__name__] = function
    return function


def sandbox_check(function: Callable[[], None]) -> Callable[[], None]:
    return check(function) if IS_SANDBOXED else function


@contextlib.contextmanager
def raises(kind: type[BaseException], words: str = "") -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


@check
def it_is_the_main_module() -> None:
    assert vars(sys.modules["__main__"]) is globals()
    assert Path(sys.argv[0]).name == Path(__file__).name
    assert Path(sys.path[0]) == Path(__file__).resolve(strict=True).parent
    assert callable(exit) and callable(quit)


@sandbox_check
def it_starts_in_the_workspace() -> None:
    assert str(START) in ("/workspace", "/tmp")
    assert tempfile.gettempdir() == "/tmp"
    assert Path.home().is_relative_to("/tmp") and os.access(Path.home(), os.W_OK)
    assert not os.access(__file__, os.W_OK)


@check
def it_has_a_user_and_a_home() -> None:
    assert getpass.getuser()
    assert os.path.expanduser("~") == os.environ["HOME"]
    assert os.stat(".").st_uid == os.getuid()


@check
def its_streams_are_utf8_text_over_bytes() -> None:
    for stream in sys.stdin, sys.stdout, sys.stderr:
        assert isinstance(stream, io.TextIOWrapper) and stream.encoding == "utf-8"
        assert stream.buffer.fileno() == stream.fileno()
        stream.reconfigure(errors="replace")
    assert shutil.get_terminal_size().columns > 0


@check
def a_module_of_its_own_hides_a_standard_one() -> None:
    Path("colorsys.py").write_text("OWN = True")
    sys.path.insert(0, os.getcwd())
    try:
        assert importlib.import_module("colorsys").OWN
        assert not (IS_SANDBOXED and Path("__pycache__").exists())
    finally:
        del sys.path[0]


@check
def the_standard_library_is_all_there() -> None:
    for name in "webbrowser", "unittest.mock", "xmlrpc.client", "plistlib", "smtplib", "http.server", "tty", "doctest":
        importlib.import_module(name)
    assert "é".encode("gb18030") == b"\xa8\xa6"
    assert "decoder" in [module.name for module in pkgutil.iter_modules(importlib.import_module("json").__path__)]
    assert ssl.create_default_context().check_hostname


@check
def a_traceback_quotes_its_lines_and_no_others() -> None:
    try:
        os.stat("absent")
    except FileNotFoundError as error:
        assert [frame.line for frame in traceback.extract_tb(error.__traceback__)] == ['os.stat("absent")']
        assert (error.errno, error.filename) == (errno.ENOENT, "absent")


@check
def files_have_permission_bits() -> None:
    os.umask(os.umask(0o022))
    Path("a").write_text("a")
    assert os.stat("a").st_mode & 0o600 == 0o600 and os.stat(".").st_mode & 0o700 == 0o700
    assert os.access("a", os.R_OK | os.W_OK) and not os.access("a", os.X_OK) and not os.access("absent", os.F_OK)
    os.chmod("a", 0o750)
    assert [stat.S_IMODE(entry.stat().st_mode) for entry in os.scandir()] == [0o750]
    assert os.access("a", os.X_OK)


@check
def a_file_is_read_and_written_by_turns() -> None:
    with open("a", "a+") as text:
        for line, expected in ("one", "one"), ("two", "onetwo"):
            text.write(line)
            text.seek(0)
            assert text.read() == expected
            text.seek(0)
    for buffering in 0, -1:
        Path("b").write_bytes(b"abc")
        with open("b", "r+b", buffering) as file:
            file.write(b"A")
            file.flush()
            assert file.read() == b"bc"
            file.write(b"d")
            file.flush()
            assert file.read() == b""
        assert Path("b").read_bytes() == b"Abcd"


@check
def archives_record_modes_and_times() -> None:
    Path("a").write_text("a")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("a")
        archive.write(__file__, "script")
        assert all(member.external_attr >> 16 & 0o400 for member in archive.infolist())
    with tarfile.open("a.tgz", "w:gz") as tar:
        tar.add("a")
    with tarfile.open("a.tgz") as tar:
        assert tar.getmember("a").mode & 0o600 == 0o600
        tar.extractall("out")
    assert Path("out/a").read_text() == "a"


@check
def trees_are_copied_moved_and_removed() -> None:
    Path("a/b").mkdir(parents=True)
    Path("a/b/c").write_text("c")
    shutil.copytree("a", "copy")
    shutil.copy2("copy/b/c", "d")
    shutil.copy(__file__, "script")
    shutil.move("copy", "moved")
    shutil.rmtree("a")
    assert sorted(map(str, Path().rglob("*"))) == ["d", "moved", "moved/b", "moved/b/c", "script"]
    assert os.access("moved/b/c", os.R_OK | os.W_OK) and not os.path.samefile("d", "script")


@sandbox_check
def a_rename_crosses_from_tmp() -> None:
    folder = Path(tempfile.mkdtemp())
    for name in "one", "two":
        (folder / name).write_text(name)
    Path("target").write_text("old")
    os.replace(folder / "one", "target")
    folder.rename("folder")
    assert (Path("target").read_text(), os.listdir("folder"), folder.exists()) == ("one", ["two"], False)


@check
def a_relative_path_leads_to_another_mount() -> None:
    assert Path(os.path.relpath(__file__)).read_bytes() == Path(__file__).read_bytes()


@check
def the_usual_devices_exist() -> None:
    with open(os.devnull, "w") as null:
        print("lost", file=null)
    assert Path(os.devnull).read_bytes() == b"" and os.path.exists("/dev/stdin")
    os.close(os.open(os.devnull, os.O_WRONLY))


@check
def a_file_can_be_locked() -> None:
    with open("a", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@check
def sqlite_keeps_a_file() -> None:
    with contextlib.closing(sqlite3.connect("a.db")) as database, database:
        database.execute("create table t (n, at default (datetime('now', 'localtime')))")
        database.execute("insert into t (n) values (random())")
    with contextlib.closing(sqlite3.connect("a.db")) as database:
        assert database.execute("select count(n), count(at) from t").fetchall() == [(1, 1)]
    assert os.listdir() == ["a.db"]


@check
def sqlite_has_one_writer_at_a_time() -> None:
    first, second = sqlite3.connect("a?.db"), sqlite3.connect("a?.db", timeout=0)
    with contextlib.closing(first), contextlib.closing(second):
        first.execute("create table t (n)")
        first.execute("insert into t values (1)")
        assert second.execute("select * from t").fetchall() == []
        with raises(sqlite3.OperationalError):
            second.execute("insert into t values (2)")
        second.rollback()
        first.commit()
        with second:
            second.execute("insert into t values (3)")
        assert first.execute("select * from t").fetchall() == [(1,), (3,)]


@check
def time_zones_are_right() -> None:
    berlin = zoneinfo.ZoneInfo("Europe/Berlin")
    offsets = [datetime.datetime(2024, month, 1, tzinfo=berlin).strftime("%z %Z") for month in (1, 7)]
    assert offsets == ["+0100 CET", "+0200 CEST"]
    assert "Asia/Tokyo" in zoneinfo.available_timezones()
    with raises(zoneinfo.ZoneInfoNotFoundError):
        zoneinfo.ZoneInfo("Europe/Atlantis")


@check
def local_time_follows_tz() -> None:
    summer = 1_719_835_200
    for zone, expected in (
        ("Europe/Berlin", "14:00 CEST"),
        ("EST5EDT,M3.2.0,M11.1.0", "08:00 EDT"),
        ("UTC", "12:00 UTC"),
    ):
        os.environ["TZ"] = zone
        time.tzset()
        assert time.strftime("%H:%M %Z", time.localtime(summer)) == expected
        local = datetime.datetime.fromtimestamp(summer)
        assert (local.astimezone().strftime("%H:%M %Z"), local.timestamp()) == (expected, summer)
        assert time.mktime(local.timetuple()) == summer
        assert local.astimezone(zoneinfo.ZoneInfo("Asia/Tokyo")).hour == 21


@check
def its_clocks_begin_with_it() -> None:
    assert 0 <= time.process_time() < 600


@check
def threads_run_and_are_joined() -> None:
    names: list[str] = []
    threads = [threading.Thread(target=lambda: names.append(threading.current_thread().name), name=n) for n in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(names) == ["a", "b"] and not any(thread.is_alive() for thread in threads)


@check
def a_worker_drains_a_queue() -> None:
    jobs: queue.Queue[int] = queue.Queue()
    done = []

    def work() -> None:
        while True:
            done.append(jobs.get())
            jobs.task_done()

    threading.Thread(target=work, daemon=True).start()
    for job in range(3):
        jobs.put(job)
    jobs.join()
    assert done == [0, 1, 2]


@check
def a_timer_waits_for_its_time() -> None:
    rung = threading.Event()
    early, late = threading.Timer(0.01, rung.set), threading.Timer(600, os.abort)
    late.start()
    early.start()
    assert rung.wait(60)
    late.cancel()
    late.join()


@check
def a_pool_of_threads_gives_results_and_errors() -> None:
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert list(pool.map(abs, [-1, -2])) == [1, 2]
        assert isinstance(pool.submit(int, "x").exception(), ValueError)


@sandbox_check
def a_wait_that_cannot_end_raises() -> None:
    with raises(RuntimeError, "would never end"):
        threading.Event().wait()


@check
def asyncio_runs() -> None:
    async def main() -> list[int]:
        with raises(TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), 0.01)
        return list(await asyncio.gather(asyncio.sleep(0.01, 1), asyncio.to_thread(abs, -2)))

    assert asyncio.run(main()) == [1, 2]


@check
def signals_have_handlers() -> None:
    got: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: got.append(number))
    os.kill(os.getpid(), signal.SIGTERM)
    signal.alarm(600)
    assert (got, signal.alarm(0)) == ([signal.SIGTERM], 600)


@sandbox_check
def no_program_starts() -> None:
    attempts: list[Callable[[], object]] = [
        lambda: subprocess.run(["git", "status"], check=True),
        lambda: os.system("ls -l"),
        lambda: os.execv("/bin/sh", ["sh"]),
        lambda: multiprocessing.Process(target=print).start(),
        multiprocessing.Pool,
        concurrent.futures.ProcessPoolExecutor,
    ]
    for attempt in attempts:
        with raises(OSError, "No program can be started in the sandbox"):
            attempt()


@sandbox_check
def no_socket_opens() -> None:
    attempts: list[Callable[[], object]] = [
        lambda: socket.create_connection(("localhost", 80)),
        lambda: socket.socket().connect_ex(("127.0.0.1", 80)),
        lambda: socket.socket().bind(("127.0.0.1", 0)),
        lambda: socket.gethostbyname("localhost"),
        socket.socketpair,
    ]
    for attempt in attempts:
        with raises(OSError, "only HTTP requests"):
            attempt()


if __name__ == "__main__":
    for chosen in sys.argv[1:] or CHECKS:
        with tempfile.TemporaryDirectory(dir=START) as scratch, contextlib.chdir(scratch):
            CHECKS[chosen]()
    # The last check is that an exit handler runs.
    atexit.register(print, "ok")
