"""Files give here what they give on Linux. The script runs in an empty directory."""

import errno
import fcntl
import glob
import logging.handlers
import os
import shutil
import stat
import tarfile
import tempfile
import unittest
import warnings
import zipfile
from contextlib import chdir
from pathlib import Path


def mode_of(path, **options):
    return stat.S_IMODE(os.stat(path, **options).st_mode)


class Files(unittest.TestCase):
    def setUp(self):
        os.mkdir(self._testMethodName)
        self.enterContext(chdir(self._testMethodName))

    def test_errors_have_linuxs_numbers_and_words(self):
        os.makedirs("full/inner")
        Path("file").touch()
        os.symlink("loop", "loop")
        for action, number, message in [
            (lambda: Path("none").read_text(), 2, "No such file or directory: 'none'"),
            (lambda: open("").close(), 2, "No such file or directory: ''"),
            (lambda: os.close(99), 9, "Bad file descriptor"),
            (lambda: os.mkdir("file"), 17, "File exists: 'file'"),
            (lambda: os.listdir("file"), 20, "Not a directory: 'file'"),
            (lambda: Path("full").read_text(), 21, "Is a directory: 'full'"),
            (lambda: os.rmdir("full"), 39, "Directory not empty: 'full'"),
            (lambda: os.stat("loop"), 40, "Too many levels of symbolic links: 'loop'"),
            (lambda: os.chmod("none", 0), 2, "No such file or directory: 'none'"),
        ]:
            with self.subTest(message), self.assertRaises(OSError) as caught:
                action()
            self.assertEqual(str(caught.exception), f"[Errno {number}] {message}")
            self.assertIs(type(caught.exception), type(OSError(number, "")))
        self.assertIs(type(OSError(errno.EACCES, "")), PermissionError)
        self.assertEqual((errno.errorcode[28], os.strerror(5)), ("ENOSPC", "Input/output error"))
        self.assertFalse(os.path.exists(""))

    def test_reads_writes_and_seeks_share_one_position(self):
        descriptor = os.open("file", os.O_RDWR | os.O_CREAT)
        os.write(descriptor, b"0123456789")
        os.lseek(descriptor, 0, os.SEEK_SET)
        os.write(descriptor, b"a")
        self.assertEqual(os.read(descriptor, 2), b"12")
        os.write(descriptor, b"b")
        self.assertEqual(os.read(descriptor, 1), b"4")
        os.write(descriptor, b"c")
        os.lseek(descriptor, 0, os.SEEK_END)
        os.write(descriptor, b"d")
        os.pwrite(descriptor, b"e", 8)
        self.assertEqual(os.pread(descriptor, 99, 0), b"a12b4c67e9d")
        os.close(descriptor)

    def test_a_refused_transfer_raises_and_harms_nothing(self):
        Path("file").write_text("text")
        reading, writing = os.open("file", os.O_RDONLY), os.open("file", os.O_WRONLY)
        attempts = [
            (errno.EBADF, os.read, writing, 4),
            (errno.EBADF, os.pread, writing, 4, 0),
            (errno.EBADF, os.write, reading, b"more"),
            (errno.EBADF, os.pwrite, reading, b"more", 0),
            (errno.EINVAL, os.pread, reading, 4, -1),
            (errno.EINVAL, os.readlink, "file"),
            (errno.ENOENT, os.readlink, "missing"),
            (errno.ENOTDIR, os.listdir, "file"),
        ]
        for number, function, *arguments in attempts * 50:
            # A read that succeeds leaves its buffer's address on the C library's stack.
            self.assertEqual(os.pread(reading, 4, 0), b"text")
            with self.assertRaises(OSError) as raised:
                function(*arguments)
            self.assertEqual(raised.exception.errno, number, (function, arguments))
        os.close(reading)
        os.close(writing)

    def test_a_large_transfer_is_not_cut_short(self):
        data = bytes(range(251)) * 12_000
        with open("file", "w+b", buffering=0) as file:
            self.assertEqual(
                (file.write(data), os.pwrite(file.fileno(), data, 1)), (len(data),) * 2
            )
            file.seek(1)
            self.assertTrue(
                file.read(2 * len(data)) == os.pread(file.fileno(), len(data), 1) == data
            )

    def test_an_appending_file_can_be_read_anywhere(self):
        Path("file").write_text("one")
        with open("file", "a+") as file, open("file") as follower:
            self.assertEqual((file.tell(), follower.read()), (3, "one"))
            file.seek(1)
            self.assertEqual((file.tell(), file.read(1)), (1, "n"))
            file.write("two")
            file.flush()
            self.assertEqual((file.tell(), file.read(), follower.read()), (6, "", "two"))

    def test_truncation_acts_on_the_open_file(self):
        Path("a").write_text("AAA")
        Path("b").write_text("BBB")
        with open("a", "r+") as file:
            os.rename("a", "old")
            os.rename("b", "a")
            file.truncate(1)
        self.assertEqual((Path("a").read_text(), Path("old").read_text()), ("BBB", "A"))

    def test_modes_follow_chmod_and_the_umask(self):
        previous = os.umask(0o027)
        self.addCleanup(os.umask, previous)
        Path("plain").write_text("")
        os.mkdir("dir")
        with open("secret", "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            self.assertEqual(mode_of(file.fileno()), 0o600)
            os.fchmod(file.fileno(), 0o700)
        shutil.copy("secret", "copy")
        modes = {entry.name: stat.filemode(entry.stat().st_mode) for entry in os.scandir()}
        expected = {"plain": "-rw-r-----", "dir": "drwxr-x---"}
        self.assertEqual(modes, expected | dict.fromkeys(("secret", "copy"), "-rwx------"))
        self.assertEqual((os.access("copy", os.X_OK), os.access("plain", os.X_OK)), (True, False))

    def test_links_times_and_the_working_directory(self):
        start = os.getcwd()
        os.makedirs("a/b")
        os.symlink("a/b", "link")
        Path("link/file").write_text("text")
        os.utime("link/file", ns=(1, 1_500_000_000_123_456_789))
        shutil.copy2("link/file", "copy")
        self.assertEqual(os.stat("copy").st_mtime_ns, 1_500_000_000_123_456_789)
        self.assertTrue(os.path.samefile("link", "a/b"))
        self.assertEqual(Path("link/file").resolve(), Path(start, "a/b/file"))
        os.chdir("link/..")
        self.assertEqual((os.getcwd(), os.listdir()), (f"{start}/a", ["b"]))
        self.assertEqual(Path("~/x").expanduser(), Path(os.environ["HOME"], "x"))

    def test_descriptors_can_be_duplicated_and_stand_for_directories(self):
        os.mkdir("dir")
        directory = os.open("dir", os.O_RDONLY | os.O_DIRECTORY)
        first = os.open("file", os.O_WRONLY | os.O_CREAT, 0o600, dir_fd=directory)
        second, output = os.dup(first), os.dup(1)
        os.write(first, b"a")
        os.close(first)
        os.dup2(second, 1)
        os.write(1, b"b")
        os.dup2(output, 1)
        os.write(second, b"c")
        self.assertEqual(os.listdir(directory), ["file"])
        self.assertEqual(mode_of("file", dir_fd=directory), 0o600)
        for descriptor in (second, output, directory):
            os.close(descriptor)
        for descriptor in (first, second):
            self.assertRaises(OSError, os.fstat, descriptor)
        self.assertEqual(Path("dir/file").read_text(), "abc")

    def test_a_lock_lasts_until_its_file_is_closed(self):
        with open("file", "w") as second:
            with open("file") as first:
                fcntl.flock(first, fcntl.LOCK_EX)
                with self.assertRaises(BlockingIOError):
                    fcntl.flock(second, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def test_temporary_files_are_private(self):
        with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile("w+") as nameless:
            nameless.write("text")
            nameless.seek(0)
            with tempfile.NamedTemporaryFile(dir=directory) as named:
                self.assertEqual((mode_of(directory), mode_of(named.name)), (0o700, 0o600))
            self.assertEqual((nameless.read(), os.listdir(directory)), ("text", []))
        self.assertFalse(os.path.exists(directory))

    def test_trees_are_copied_searched_and_archived(self):
        os.makedirs("tree/è")
        Path("tree/è/run.sh").write_text("text")
        os.chmod("tree/è/run.sh", 0o755)
        shutil.move(shutil.copytree("tree", "copy"), "moved")
        for kind in ("zip", "gztar"):
            shutil.make_archive("archive", kind, "moved")
        shutil.rmtree("moved")
        with zipfile.ZipFile("archive.zip") as archive:
            archive.extractall("unzipped")
        with tarfile.open("archive.tar.gz") as archive:
            self.assertEqual(archive.getmember("./è/run.sh").mode, 0o755)
        found = ["tree/è/run.sh", "unzipped/è/run.sh"]
        self.assertEqual(sorted(glob.glob("**/*.sh", recursive=True)), found)
        self.assertEqual(sorted(map(str, Path().rglob("*.sh"))), found)
        self.assertEqual([names for _, _, names, _ in os.fwalk("tree")], [[], ["run.sh"]])

    def test_a_failed_look_up_does_not_keep_a_dropped_file_open(self):
        def write():
            file = open("file", "w")  # noqa: SIM115
            file.write("text")
            return os.path.exists("none")

        with warnings.catch_warnings(action="ignore"):
            write()
        self.assertEqual(Path("file").read_text(), "text")

    def test_a_log_rotates(self):
        handler = logging.handlers.RotatingFileHandler("log", maxBytes=6, backupCount=1)
        for message in ("one", "two", "six"):
            handler.emit(logging.makeLogRecord({"msg": message}))
        handler.close()
        self.assertEqual([Path(name).read_text() for name in ("log", "log.1")], ["six\n", "two\n"])


if __name__ == "__main__":
    unittest.main()
