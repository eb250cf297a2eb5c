"""A file that is read whole gives what it gives on Linux. The script runs in an empty directory."""

import io
import os
import sys
import tempfile
import unittest
from contextlib import chdir
from pathlib import Path

SMALL_FILE_BYTES = 64 * 1024


class Reading(unittest.TestCase):
    def setUp(self):
        os.mkdir(self._testMethodName)
        self.enterContext(chdir(self._testMethodName))

    def test_every_size_is_read_from_any_position(self):
        for size in (0, 1, 2, 1000, *range(SMALL_FILE_BYTES - 3, SMALL_FILE_BYTES + 2)):
            data = os.urandom(size)
            Path("file").write_bytes(data)
            for start in (0, 1, size // 2, size, size + 1):
                with open("file", "rb", buffering=0) as file:
                    file.seek(start)
                    self.assertEqual(file.read(), data[start:])
                    self.assertEqual((file.tell(), file.read()), (max(start, size), b""))

    def test_a_file_may_change_between_its_opening_and_its_reading(self):
        for size in (0, 3, 5, 6, 7, 10, 200_000):
            for start in (0, 1, 5):
                Path("file").write_bytes(b"12345")
                with open("file", "rb") as file:
                    os.truncate("file", size)
                    file.seek(start)
                    self.assertEqual(file.read(), b"12345".ljust(size, b"\0")[start:size])

    def test_only_what_is_open_for_reading_is_read(self):
        Path("file").write_bytes(b"12345")
        with open("file", "ab", buffering=0) as file:
            self.assertRaises(OSError, file.readall)
        self.assertRaises(ValueError, file.readall)
        self.assertRaises(IsADirectoryError, open, ".")

    def test_a_file_is_named_by_a_path_or_by_any_number(self):
        class Number(str):
            def __index__(self):
                return os.open("file", os.O_RDONLY)

        Path("file").write_bytes(b"12345")
        for name in ("file", b"file", Path("file"), Number("none")):
            with io.FileIO(name) as file:
                self.assertEqual(file.read(), b"12345")
        self.assertRaisesRegex(TypeError, "not float", io.FileIO, 1.5)
        self.assertRaisesRegex(ValueError, "negative", io.FileIO, -1)

    def test_text_is_decoded_and_its_line_ends_are_translated(self):
        Path("file").write_bytes("\ufeffné\r\n東京\r😀\n\r".encode())
        for encoding in ("utf-8", "UTF8"):
            with open("file", encoding=encoding) as file:
                self.assertEqual(file.read(), "\ufeffné\n東京\n😀\n\n")
                self.assertEqual(file.newlines, ("\r", "\n", "\r\n"))
                file.seek(0)
                self.assertEqual(file.readline() + "|" + file.read(), "\ufeffné\n|東京\n😀\n\n")
        self.assertEqual(Path("file").read_text("utf-8-sig"), "né\n東京\n😀\n\n")

    def test_bad_text_fails_or_is_mended_as_asked(self):
        for data, reason in [(b"ab\xff", "invalid start"), (b"ab\xc3", "unexpected end")]:
            Path("file").write_bytes(data)
            with self.assertRaisesRegex(UnicodeDecodeError, f"position 2: {reason}"):
                Path("file").read_text("utf-8")
            self.assertEqual(Path("file").read_text("utf-8", "replace"), "ab\ufffd")

    def test_half_a_character_stays_with_its_own_file(self):
        def halfway(rest):
            file = io.TextIOWrapper(io.BytesIO(b"a\xc3" + rest), "utf-8")
            file._CHUNK_SIZE = 2
            self.assertEqual(file.read(1), "a")
            return file

        files = [halfway(letter.encode()[1:]) for letter in "àéîõü"]
        self.assertEqual([file.read() for file in files], list("àéîõü"))
        del files
        self.assertRaises(UnicodeDecodeError, halfway(b"b").read)
        Path("file").write_text("whole")
        for _ in range(3):
            halfway(b"\xa9").close()
            self.assertEqual(Path("file").read_text("utf-8"), "whole")

    def test_a_path_and_its_descriptor_have_the_same_metadata(self):
        Path("file").write_bytes(bytes(5000))
        os.chmod("file", 0o640)
        os.utime("file", ns=(1_000_000_001, 2_000_000_002))
        os.symlink("file", "link")
        here = os.open(".", os.O_RDONLY)
        self.addCleanup(os.close, here)
        with open("file", "rb") as file:
            found = [os.fstat(file.fileno()), os.stat(file.fileno())]
        found += [os.stat("link"), os.stat("file", dir_fd=here), os.stat(os.path.abspath("file"))]
        for about in found:
            self.assertEqual(about, found[0])
            self.assertEqual((about.st_mode, about.st_size, about.st_nlink), (0o100640, 5000, 1))
            self.assertEqual((about.st_atime_ns, about.st_mtime_ns), (1_000_000_001, 2_000_000_002))
            self.assertEqual((about.st_uid, about.st_gid), (os.getuid(), os.getgid()))
        if sys.platform != "linux":
            self.assertEqual((found[0].st_blksize, found[0].st_blocks), (4096, 16))
        self.assertEqual(os.lstat("link").st_mode, 0o120777)
        self.assertTrue(os.path.isdir(tempfile.gettempdir()))

    def test_a_failed_look_up_has_linuxs_number(self):
        Path("file").touch()
        here = os.open(".", os.O_RDONLY)
        self.addCleanup(os.close, here)
        for path, number in [("none", 2), ("", 2), ("file/inner", 20), ("n" * 300, 36)]:
            for start in (None, here):
                with self.assertRaises(OSError) as caught:
                    os.stat(path, dir_fd=start)
                error = caught.exception
                self.assertEqual((error.errno, error.filename), (number, path))
                self.assertFalse(os.access(path, os.F_OK, dir_fd=start))


if __name__ == "__main__":
    unittest.main()
