"""Does what its options say. `--save` writes its platform and its arguments to a file."""

import argparse
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("words", nargs="*")
parser.add_argument("--save", type=Path)
parser.add_argument("--tag", action="append")
parser.add_argument("--print", type=int, default=0)
parser.add_argument("--sleep", action="store_true")
parser.add_argument("--fail", action="store_true")
args = parser.parse_args()

if args.save:
    args.save.write_text(" ".join([sys.platform, *sys.argv[1:]]))
print("x" * args.print)
if args.sleep:
    time.sleep(3600)
if args.fail:
    sys.exit("the chore went wrong")
