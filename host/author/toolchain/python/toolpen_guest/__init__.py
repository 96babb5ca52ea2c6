"""Makes CPython on WASI behave as a script or a tool expects of an ordinary system.

componentize-py runs an entry module once, at build time, and keeps the interpreter's memory. No source file is there
afterwards. `standard` prepares that snapshot, and is the place to start reading:

- `memory` holds read-only files, and `shelf` holds modules as bytecode. `packages` puts an author's packages in both.
- `files`, `positions`, `clock`, `processes`, `threads`, `loops` and `databases` each mend one part of the standard
  library, with the help of `patching`. `stand_ins` has whole modules that WASI's CPython lacks.
- `sockets` lets HTTP clients write HTTP/1.1, which `messages` translates and `exchange` hands to `wasi:http`.
- `script` runs a program as `python3` does, with `imports` and `ending`.
"""

import sys

# Otherwise an import writes a cache: now into the author's folder, and in a call into a mount, which is an effect.
sys.dont_write_bytecode = True
