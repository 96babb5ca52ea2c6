"""Trims a CSV file's cells, drops its repeated rows, and sorts it by one column."""

import argparse
import csv
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--sort", required=True, metavar="COLUMN")
    args = parser.parse_args()

    with args.file.open(newline="", encoding="utf-8-sig") as file:
        table = [tuple(cell.strip() for cell in row) for row in csv.reader(file) if row]
    if not table or args.sort not in table[0]:
        parser.error(f"{args.file} has no column {args.sort}")
    header, *rows = table
    column = header.index(args.sort)
    kept = sorted(dict.fromkeys(rows), key=lambda row: row[column : column + 1])
    with args.file.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *kept])
    print(f"Kept {len(kept)} rows, and dropped {len(rows) - len(kept)}.")


if __name__ == "__main__":
    main()
