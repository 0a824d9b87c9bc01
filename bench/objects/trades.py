"""The steps of trades.argot, in SQLite. Its commits are synced too."""

import datetime
import sqlite3
import sys

ROWS = "SELECT trade.*, spot FROM trade JOIN stock ON stock.name = underlying"


def book(database: sqlite3.Connection, count: int) -> None:
    start = datetime.date(2024, 1, 1)
    database.execute("BEGIN")
    database.execute("CREATE TABLE stock (name PRIMARY KEY, spot)")
    database.execute("CREATE TABLE trade (name PRIMARY KEY, book, quantity, price, traded, underlying)")
    database.executemany("INSERT INTO stock VALUES (?, ?)", ((f"S{i}", 50 + i / 4) for i in range(5000)))
    days = [str(start + datetime.timedelta(day)) for day in range(365)]
    trades = ((f"T{i}", f"B{i % 1000}", i % 97, i % 400 / 8, days[i % 365], f"S{i * 7 % 5000}") for i in range(count))
    database.executemany("INSERT INTO trade VALUES (?, ?, ?, ?, ?, ?)", trades)
    database.execute("COMMIT")


def print_total(rows: sqlite3.Cursor) -> None:
    print(f"{sum(quantity * (spot - price) for _, _, quantity, price, _, _, spot in rows):.2f}")


def amend(database: sqlite3.Connection, name: str) -> int:
    database.execute("BEGIN IMMEDIATE")
    quantity: int = database.execute("SELECT * FROM trade WHERE name = ?", (name,)).fetchone()[2] + 1
    database.execute("UPDATE trade SET quantity = ? WHERE name = ?", (quantity, name))
    database.execute("COMMIT")
    return quantity


def main(path: str, step: str, count: str) -> None:
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    if step == "book":
        book(database, int(count))
    elif step == "value":
        print_total(database.execute(ROWS))
    elif step == "find":
        database.execute("CREATE INDEX IF NOT EXISTS by_book ON trade (book)")
        print_total(database.execute(f"{ROWS} WHERE book = 'B7'"))
    else:
        print(sum(amend(database, f"T{i}") for i in range(200)))


if __name__ == "__main__":
    main(*sys.argv[1:])
