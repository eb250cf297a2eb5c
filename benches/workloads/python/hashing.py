"""Takes digests of many short records and of one long document."""

import base64
import hashlib

SCALE = 100

records = [b"record %d of the archive\n" % n * 8 for n in range(200 * SCALE)]
names = {hashlib.md5(record).hexdigest() for record in records}
document = b"".join(records)
digests = [hashlib.new(name, document).hexdigest()[:12] for name in ("sha256", "sha1")]
print(len(names), digests, len(base64.b64encode(document)))
