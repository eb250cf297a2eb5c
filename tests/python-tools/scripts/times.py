"""Dates give here what they give on Linux. The script runs in the zone Europe/Berlin."""

import locale
import os
import sqlite3
import time
import unittest
from contextlib import closing
from datetime import UTC, datetime
from unittest import mock

# Half past eleven at night in UTC, on 30 June 2026.
SUMMER_NIGHT = 1_782_862_200


class Times(unittest.TestCase):
    def test_local_time_is_the_callers(self):
        self.assertEqual(str(datetime.fromtimestamp(SUMMER_NIGHT)), "2026-07-01 01:30:00")
        self.assertEqual(str(datetime(2026, 1, 1).astimezone(UTC)), "2025-12-31 23:00:00+00:00")
        local = time.localtime(SUMMER_NIGHT)
        self.assertEqual((local.tm_isdst, local.tm_zone, local.tm_gmtoff), (1, "CEST", 7200))
        self.assertEqual(time.mktime(local), SUMMER_NIGHT)
        self.assertEqual(time.mktime((*local[:8], 0)), SUMMER_NIGHT + 3600)
        self.assertEqual(
            (time.tzname, time.timezone, time.altzone), (("CET", "CEST"), -3600, -7200)
        )
        self.assertEqual(time.strptime("1 CEST", "%H %Z").tm_isdst, 1)

    def test_the_hour_that_is_repeated(self):
        first = datetime(2026, 10, 25, 2, 30)
        self.assertEqual(first.replace(fold=1).timestamp() - first.timestamp(), 3600)
        self.assertEqual(datetime.fromtimestamp(first.timestamp() + 3600).fold, 1)

    def test_a_program_can_choose_another_zone(self):
        self.addCleanup(time.tzset)
        for zone, expected in [
            ("Asia/Kolkata", "05:00 IST +0530"),
            ("AEST-10AEDT,M10.1.0,M4.1.0/3", "09:30 AEST +1000"),
            ("HAST10HADT", "14:30 HADT -0900"),
            ("UTC", "23:30 UTC +0000"),
        ]:
            with mock.patch.dict(os.environ, TZ=zone), mock.patch("datetime.datetime"):
                time.tzset()
                self.assertEqual(time.strftime("%R %Z %z", time.localtime(SUMMER_NIGHT)), expected)

    def test_strftime_has_the_gnu_extensions(self):
        moment = datetime(2026, 7, 1, 1, 5, 9)
        for format, expected in [
            ("%-d|%_m|%e|%0e|%k|%l|%-j", "1| 7| 1|01| 1| 1|182"),
            ("%P|%^a|%^B|%#p|%10A|%4d", "am|WED|JULY|am| Wednesday|0001"),
            ("%s|%C|%G-%V|%Ey|%Od", "1782860709|20|2026-27|26|01"),
            ("%c|%x|%r|è %%|%Q|%", "Wed Jul  1 01:05:09 2026|07/01/26|01:05:09 AM|è %|%Q|%"),
        ]:
            self.assertEqual(moment.strftime(format), expected)

    def test_sqlite_knows_the_zone(self):
        with closing(sqlite3.connect(":memory:")) as database:
            for expression, expected in [
                (f"datetime({SUMMER_NIGHT}, 'unixepoch', 'localtime')", "2026-07-01 01:30:00"),
                ("date('2026-01-01 23:30', 'LocalTime', '+1 day')", "2026-01-03"),
                ("strftime('%H', '2026-07-01 12:00', 'utc')", "10"),
                ("time('2026-07-01 12:00', 'localtime', 'utc')", "12:00:00"),
                ("date('no date', 'localtime')", None),
                ("unixepoch('now', 'localtime') - unixepoch('now')", time.localtime().tm_gmtoff),
            ]:
                self.assertEqual(database.execute(f"SELECT {expression}").fetchone(), (expected,))

    def test_a_locale_that_is_not_there_is_refused(self):
        self.addCleanup(locale.setlocale, locale.LC_ALL, locale.setlocale(locale.LC_ALL))
        self.assertRaises(locale.Error, locale.setlocale, locale.LC_ALL, "xx_YY.UTF-8")
        self.assertEqual(locale.setlocale(locale.LC_ALL, "POSIX"), "C")
        self.assertEqual(locale.getlocale(locale.LC_TIME), (None, None))


if __name__ == "__main__":
    unittest.main()
