"""Fits packages that expect processes, mapped files or the right to look at any directory."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest.mock import patch


@contextmanager
def fit_joblib(helpers: Any) -> Iterator[None]:
    """It works in one process, without a warning in every program that uses scikit-learn."""
    with patch.dict(os.environ, JOBLIB_MULTIPROCESSING="0"):
        yield


@contextmanager
def fit_pandas_files(common: Any) -> Iterator[None]:
    """pandas looks at a file's directory before it writes, but a grant may cover only the file."""
    yield
    check = common.check_parent_directory

    @functools.wraps(check)
    def check_if_allowed(path: Any) -> None:
        with suppress(PermissionError):
            check(path)

    common.check_parent_directory = check_if_allowed


@contextmanager
def introduce_pytz(pytz: Any) -> Iterator[None]:
    """pandas looked for it before any lock was mounted, and would misread its zones' offsets."""
    yield
    for name in ("pandas._libs.tslibs.timezones", "pandas.io._util"):
        vars(sys.modules[name])["pytz"] = pytz


@contextmanager
def fit_pillows_pdf(module: Any) -> Iterator[None]:
    """It would map the file into memory."""
    yield

    def read_whole(file: Any) -> Any:
        position = file.tell()
        file.seek(0)
        whole = file.read()
        file.seek(position)
        return whole

    module.PdfParser.get_buf_from_file = staticmethod(read_whole)
