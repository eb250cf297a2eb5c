"""What programs do with the rest of the standard library, and with mocks of it."""

import copy
import ctypes
import doctest
import ftplib
import getpass
import importlib
import inspect
import io
import multiprocessing
import os
import pickle
import pkgutil
import platform
import pwd
import random
import smtplib
import socket
import ssl
import subprocess
import sys
import textwrap
import time
import unittest
import urllib.request
from pathlib import Path
from unittest import mock


def double(number):
    """
    >>> double(2)
    4
    """
    return 2 * number


class Library(unittest.TestCase):
    def test_what_the_sandbox_lacks_can_be_mocked(self):
        for target, use in [
            ("subprocess.run", lambda: subprocess.run(["true"])),
            ("os.system", lambda: os.system("true")),
            ("os.kill", lambda: os.kill(os.getpid(), 0)),
            ("socket.socket", lambda: socket.socket()),
            ("ssl.SSLContext", lambda: ssl.SSLContext()),
            ("smtplib.SMTP", lambda: smtplib.SMTP("mail.invalid")),
            ("ftplib.FTP", lambda: ftplib.FTP("files.invalid")),
            ("ctypes.CDLL", lambda: ctypes.CDLL("library")),
            ("multiprocessing.Pool", lambda: multiprocessing.Pool()),
            ("urllib.request.urlopen", lambda: urllib.request.urlopen("http://web.invalid")),
        ]:
            with self.subTest(target), mock.patch(target) as stand_in:
                self.assertIs(use(), stand_in.return_value)
        mock.Mock(spec=socket.socket).sendall(b"")
        mock.create_autospec(subprocess.Popen)(["true"]).communicate()

    def test_mocks_of_os_do_not_reach_real_files(self):
        names = ("os.stat", "os.getcwd", "os.path.join", "os.path.exists", "time.monotonic")
        for name in names:
            self.enterContext(mock.patch(name, side_effect=AssertionError(name)))
        with open("mocked", "w") as file:
            file.write("text")
        os.chmod("mocked", 0o600)
        self.assertEqual(os.lstat("mocked").st_size, 4)

    def test_the_script_can_read_its_own_source(self):
        self.assertTrue(inspect.getsource(double).endswith("return 2 * number\n"))
        self.assertEqual(tuple(doctest.testmod()), (0, 1))
        self.assertIs(pickle.loads(pickle.dumps(double)), double)

    def test_modules_are_reloaded_and_found_on_the_path(self):
        self.assertEqual(importlib.reload(textwrap).dedent("  a"), "a")
        os.mkdir("plugins")
        Path("plugins/plugin.py").write_text("NAME = __name__")
        with mock.patch.object(sys, "path", ["plugins"]):
            self.assertEqual(importlib.import_module("plugin").NAME, "plugin")
        self.assertIn("mock", [module.name for module in pkgutil.iter_modules(unittest.__path__)])
        self.assertRaises(ModuleNotFoundError, importlib.import_module, "no_such_module")

    def test_a_missing_program_is_reported_as_missing(self):
        self.assertRaises(FileNotFoundError, subprocess.run, ["./no-such-program"])

    def test_a_seed_gives_the_same_numbers_whatever_its_type(self):
        draws = [random.Random(seed).randrange(10**6) for seed in (42, "text", 1.5, -1.0)]
        self.assertEqual(draws, [670487, 913473, 578566, 137568])

    def test_there_is_a_user_and_a_machine(self):
        self.assertEqual(os.stat(".").st_uid, pwd.getpwuid(os.getuid()).pw_uid)
        self.assertTrue(getpass.getuser() and platform.platform())
        self.assertEqual(platform.node(), socket.gethostname())
        self.assertEqual(socket.inet_pton(socket.AF_INET, "1.2.3.4"), bytes([1, 2, 3, 4]))

    def test_replaced_functions_still_act_as_built_in_ones(self):
        class Clock:
            sleep = time.sleep

        Clock().sleep(0)
        self.assertIs(copy.deepcopy(os.mkdir), os.mkdir)
        with mock.patch("sys.stdin", io.StringIO("typed\n")):
            self.assertEqual(input(), "typed")


if __name__ == "__main__":
    unittest.main()
