"""The twin of csv_text.argot. It does without the collector, DictReader and DictWriter, which are all slower."""

import csv
import gc
import io
import time
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from itertools import chain
from typing import Any


def trade(i: int) -> dict[str, Any]:
    return {
        "Id": f"T{i}",
        "Book": f"Book {i % 50}",
        "Quantity": i % 2001 - 1000,
        "Price": (i % 9973 + 1) / 8,
        "Expiry": date(2024, 1, 1) + timedelta(i % 999),
        "Note": 'rolled, at "mid"' if i % 10 == 0 else "booked",
    }


def write(rows: Iterable[Iterable[Any]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(rows)
    return out.getvalue()


def write_records() -> str:
    return write(chain([TRADES[0]], map(dict.values, TRADES)))


def read_records() -> list[dict[str, str]]:
    rows = csv.reader(io.StringIO(TEXT))
    names = next(rows)
    return [dict(zip(names, row)) for row in rows]


def read_with_types() -> list[dict[str, Any]]:
    rows, day = csv.reader(io.StringIO(TEXT)), date.fromisoformat
    next(rows)
    return [
        {"Id": key, "Book": book, "Quantity": int(count), "Price": float(price), "Expiry": day(expiry), "Note": note}
        for key, book, count, price, expiry, note in rows
    ]


def task(name: str, work: Callable[[], Any], checksum: Callable[[Any], int]) -> None:
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    print(f"{name}\t{checksum(result)}\t{seconds}")


gc.disable()
TRADES = [trade(i) for i in range(200_000)]
TEXT = write_records()
CELLS = list(csv.reader(io.StringIO(TEXT)))

task("write Arrays of Strings", lambda: write(CELLS), len)
task("write records", write_records, len)
task("read Arrays of Strings", lambda: list(csv.reader(io.StringIO(TEXT))), lambda rows: sum(len(it[5]) for it in rows))
task("read records", read_records, lambda rows: sum(len(it["Note"]) for it in rows))
task(
    "read records with types",
    read_with_types,
    lambda rows: sum(it["Quantity"] + int(it["Price"] * 8) + it["Expiry"].day for it in rows),
)
