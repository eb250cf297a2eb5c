"""Compresses a log with gzip and into a zip archive, and reads both back."""

import gzip
import io
import zipfile
import zlib

SCALE = 100

log = b"".join(
    b"2026-05-04 08:%02d:%02d INFO request %d took %d ms\n" % (n // 60 % 60, n % 60, n, n * n % 977)
    for n in range(250 * SCALE)
)
archive = io.BytesIO()
with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writing:
    writing.writestr("log.txt", log)
with zipfile.ZipFile(archive) as reading:
    unzipped = reading.read("log.txt")
print(zlib.crc32(unzipped), gzip.decompress(gzip.compress(log, 6)) == log)
