"""Fails unless the package that stdin describes works here, without the native modules that it has lost.

It works if its modules can be imported. But a package may put off loading its native code, so one that has lost any
must also be seen to ask for it and carry on, as PyYAML does.
"""

import importlib
import json
import sys


class Witness:
    """The last finder to be asked, so it hears of each module that is not found."""

    def __init__(self) -> None:
        self.missed: set[str] = set()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        self.missed.add(name)


def main() -> None:
    package, witness = json.load(sys.stdin), Witness()
    sys.meta_path.append(witness)
    for module in package["modules"]:
        if not module.startswith("_"):
            importlib.import_module(module)
    if package["lost"] and witness.missed.isdisjoint(package["lost"]):
        sys.exit("it has native code, and nothing to stand in for that")


main()
