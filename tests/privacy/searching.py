"""Looks for a secret in bytes, plain and encoded."""

import base64
import hashlib
import io
import zipfile
from urllib.parse import quote


def spellings(secret):
    for text in {secret, secret.lower(), secret.upper(), quote(secret, safe="")}:
        yield from (text.encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-32-le"))
    plain = secret.encode()
    for raw in (plain, hashlib.sha256(plain).digest()[:16], hashlib.md5(plain).digest()):
        yield from (raw, raw.hex().encode())
        for lead in range(3):  # base64 depends on where in a group of three the secret starts
            yield base64.b64encode(bytes(lead) + raw)[4:-4]


def found(secrets, contents):
    haystack = b"\n".join(contents)
    return [secret for secret in secrets if any(spelling in haystack for spelling in spellings(secret))]


def contents_of(*paths):
    """Every file's name and bytes, and every member of an archive."""
    for path in paths:
        for file in [path] if path.is_file() else filter(lambda p: p.is_file(), path.rglob("*")):
            content = file.read_bytes()
            yield from (file.name.encode(), content)
            if content.startswith(b"PK\x03\x04"):
                with zipfile.ZipFile(io.BytesIO(content)) as archive:
                    yield from map(archive.read, archive.namelist())
