"""The twin of regex.argot. Each pattern is compiled once, inside its task's time."""

import re
import time
from collections.abc import Callable

CURRENCIES = ["EUR", "USD", "JPY", "GBP", "CHF"]


def row(i: int) -> str:
    day = f"2024-{i % 12 + 1:02}-{i % 28 + 1:02}"
    status = "rejected" if i % 97 == 0 else "booked"
    amount = f"{i * 7919 % 1000003}.{i % 100:02}"
    return f"{day} T{i:07} {status} {CURRENCIES[i % 5]} {amount} by trader{i % 50}@desk{i % 7}.example"


ROWS = [row(i) for i in range(200_000)]
TEXT = "\n".join(ROWS)


def task(name: str, pattern: str, work: Callable[[re.Pattern[str]], int]) -> None:
    start = time.perf_counter()
    checksum = work(re.compile(pattern))
    print(f"{name}\t{checksum}\t{time.perf_counter() - start}")


task("test each line", r"(?:rejected|failed) (?:EUR|USD)", lambda it: len(list(filter(it.search, ROWS))))
task(
    "groups of each line",
    r"^(\d{4})-(\d\d)-(\d\d) (\w+) (\w+) ([A-Z]{3}) ([\d.]+)",
    lambda it: sum(len(match.groups()[6]) for match in map(it.search, ROWS) if match),
)
task("find addresses", r"[\w.]+@[\w.]+", lambda it: len(it.findall(TEXT)))
task("find words", r"\w+", lambda it: len(it.findall(TEXT)))
task("all groups", r"([A-Z]{3}) (\d+)\.(\d\d)", lambda it: len(it.findall(TEXT)))
task("replace", r"(\d{4})-(\d\d)-(\d\d)", lambda it: it.sub(r"\3/\2/\1", TEXT).find("24/08/2024 T0199999"))
task("split", r"[\s@]+", lambda it: len(it.split(TEXT)))
