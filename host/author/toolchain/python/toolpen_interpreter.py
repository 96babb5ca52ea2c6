"""The interpreter's entry for componentize-py: it preloads the usual modules, and exports the world `interpreter`."""

from toolpen_guest import standard

standard.prepare()

import importlib

import wit_world
from toolpen_guest import imports, processes, script

# What scripts commonly import, and what openpyxl, pypdf, PyYAML, requests and httpx do. These cost a call nothing.
PRELOADED = """
    __future__ _colorize _strptime argparse array ast base64 binascii bisect calendar cmath codecs collections.abc
    colorsys configparser contextlib copy csv dataclasses datetime decimal difflib email.message email.parser
    email.utils encodings.ascii encodings.cp1252 encodings.cp437 encodings.idna encodings.latin_1 encodings.utf_16
    encodings.utf_16_be encodings.utf_16_le encodings.utf_8_sig enum fnmatch fractions functools getpass gettext glob
    gzip hashlib heapq hmac html.parser http.client http.cookiejar http.cookies importlib.abc importlib.metadata
    importlib.resources importlib.util inspect ipaddress itertools json locale logging math mimetypes netrc numbers
    operator pathlib pickle pkgutil platform pprint queue random re secrets shlex shutil signal sqlite3 ssl statistics
    string struct subprocess tarfile tempfile textwrap tomllib typing unicodedata urllib.error urllib.parse
    urllib.request uuid warnings weakref xml.dom.minidom xml.etree.ElementTree xml.parsers.expat xml.sax.saxutils
    zipfile zoneinfo
"""


def warm_up() -> None:
    """Fills the caches that nearly every script would fill for itself."""
    import argparse
    import mimetypes

    parser = argparse.ArgumentParser("warm", description="Warms up.")
    parser.add_argument("--number", type=int)
    parser.add_argument("words", nargs="*")
    parser.parse_args(["--number", "1", "word"])
    parser.format_help()
    mimetypes.init()


def ended(status: int) -> wit_world.Ended:
    return wit_world.Ended(status, imports.missing(), processes.attempted)


class WitWorld(wit_world.WitWorld):
    def run_script(self, path: str, args: list[str]) -> wit_world.Ended:
        return ended(script.run_file(path, args))

    def run_code(self, code: str) -> wit_world.Ended:
        return ended(script.run_string(code))


for name in PRELOADED.split():
    importlib.import_module(name)
warm_up()
script.prepare()
standard.seal()
