"""The bindings of `wasi:http`. A build for an author's world writes this file anew, with the names that they have there."""

from wit_world.imports import outgoing_handler, types

__all__ = ["outgoing_handler", "types"]
