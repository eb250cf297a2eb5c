"""SQLite files give here what they give on Linux. The script runs in an empty directory."""

import os
import shelve
import sqlite3
import threading
import time
import unittest
from contextlib import closing


class Databases(unittest.TestCase):
    def connect(self, name=None, **options):
        connection = sqlite3.connect(name or self._testMethodName, **options)
        return self.enterContext(closing(connection))

    def test_only_committed_rows_reach_another_connection(self):
        writer, reader = self.connect(), self.connect(timeout=0)
        writer.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        writer.execute("INSERT INTO t VALUES (2)")
        self.assertEqual(reader.execute("SELECT n FROM t").fetchall(), [(1,)])
        with self.assertRaisesRegex(sqlite3.OperationalError, "database is locked"):
            reader.execute("INSERT INTO t VALUES (3)")
        reader.rollback()
        writer.commit()
        self.assertEqual(reader.execute("SELECT n FROM t").fetchall(), [(1,), (2,)])

    def test_writers_in_threads_wait_for_each_other(self):
        def add():
            with closing(sqlite3.connect("shared")) as database, database:
                database.execute("UPDATE t SET n = n + 1")
                time.sleep(0.002)

        database = self.connect("shared")
        database.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (0)")
        threads = [threading.Thread(target=add) for _ in range(4)]
        for action in (threading.Thread.start, threading.Thread.join):
            for thread in threads:
                action(thread)
        self.assertEqual(database.execute("SELECT n FROM t").fetchone(), (4,))

    def test_a_large_change_is_rolled_back_whole(self):
        database = self.connect()
        database.executescript(
            "PRAGMA cache_size = 2; CREATE TABLE t (n); INSERT INTO t VALUES (1)"
        )
        database.executemany("INSERT INTO t VALUES (?)", [("x" * 1000,)] * 500)
        database.rollback()
        checks = "SELECT count(*), (SELECT * FROM pragma_integrity_check) FROM t"
        self.assertEqual(database.execute(checks).fetchone(), (1, "ok"))

    def test_databases_are_attached_copied_and_opened_by_uri(self):
        database = self.connect()
        database.executescript("ATTACH 'other' AS o; CREATE TABLE o.t AS SELECT 7 AS n")
        self.connect("other").backup(self.connect("copy"))
        copy = self.connect("file:copy?mode=ro", uri=True)
        self.assertEqual(copy.execute("SELECT n FROM t").fetchone(), (7,))
        self.assertRaisesRegex(sqlite3.OperationalError, "readonly", copy.execute, "DELETE FROM t")
        self.assertRaises(sqlite3.OperationalError, sqlite3.connect, "no/such/directory")
        self.assertEqual(
            [name for name in os.listdir() if name.endswith(("-journal", ".lock"))], []
        )

    def test_a_shelf_keeps_its_objects(self):
        with shelve.open("shelf") as shelf:
            shelf["key"] = {1, 2}
        with shelve.open("shelf", "r") as shelf:
            self.assertEqual(dict(shelf), {"key": {1, 2}})


if __name__ == "__main__":
    unittest.main()
