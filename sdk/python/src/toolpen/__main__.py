"""`python -m toolpen` runs the binary."""

import os
import sys

from ._binary import find_binary
from ._types import ToolpenError

if __name__ == "__main__":
    try:
        binary = find_binary()
        os.execv(binary, [binary, *sys.argv[1:]])
    except (ToolpenError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
