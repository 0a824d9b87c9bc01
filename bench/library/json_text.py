"""The twin of json_text.argot. The collector and the check for cycles are off, since both only slow CPython here."""

import gc
import json
import time
from collections.abc import Callable
from typing import Any

ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False)


def both_ways(name: str, data: list[Any], checksum: Callable[[Any], int]) -> None:
    start = time.perf_counter()
    text = ENCODER.encode(data)
    written = time.perf_counter()
    read = json.loads(text)
    end = time.perf_counter()
    print(f"write {name}\t{len(text)}\t{written - start}")
    print(f"read {name}\t{sum(map(checksum, read))}\t{end - written}")


def one_at_a_time(trades: list[dict[str, Any]]) -> None:
    start = time.perf_counter()
    lines = list(map(ENCODER.encode, trades))
    written = time.perf_counter()
    read = list(map(json.loads, lines))
    end = time.perf_counter()
    print(f"write one record at a time\t{sum(map(len, lines))}\t{written - start}")
    print(f"read one record at a time\t{sum(it['quantity'] for it in read)}\t{end - written}")


def trade(i: int) -> dict[str, Any]:
    return {
        "id": f"T{i}",
        "book": f"Book {i % 50}",
        "quantity": i % 2001 - 1000,
        "price": i % 9973 / 100,
        "live": i % 3 > 0,
        "note": None,
        "legs": [{"currency": "EUR", "rate": i % 97 / 7 + 1}, {"currency": "USD", "rate": i % 89 / 8}],
    }


gc.disable()
TRADES = [trade(i) for i in range(100_000)]
both_ways("records", TRADES, lambda it: it["quantity"] + int(it["legs"][0]["rate"] * 1e6))
one_at_a_time(TRADES)
both_ways("numbers", [[(i * 500 + j) / 7 + 1 for j in range(500)] for i in range(1000)], lambda row: int(row[499]))
NOTE = 'the "Zürich" desk rolled this trade\nafter the close, at the mid price.'
both_ways("text", [f"Note {i}: {NOTE}" for i in range(200_000)], len)
both_ways("many keys", [{f"XS{i:010}": i % 9973 for i in range(200_000)}], len)
