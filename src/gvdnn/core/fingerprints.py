"""Names for what is kept in the cache."""

import hashlib
import json
from pathlib import Path


def fingerprint(description: object, *code: str) -> str:
    """A hash of `description`, and of the package's source files that match the patterns in `code`."""
    digest, package = hashlib.sha256(json.dumps(description, sort_keys=True).encode()), Path(__file__).parents[1]
    for source in sorted(path for pattern in code for path in package.glob(pattern)):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:20]
