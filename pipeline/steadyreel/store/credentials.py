"""Keeps credentials out of messages. S3's errors may quote the request that they refuse."""

import os
import re

_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "RAY_AUTH_TOKEN")
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")
_SHORTEST_SECRET = 8  # a placeholder such as "test" would blank out ordinary words
_PATTERNS = re.compile(
    r"(?<=://)[^/\s:@]+:[^\s@]+(?=@)"
    r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"
    r"|(?:(?<=Credential=)|(?<=Signature=)|(?<=[Ss]ecurity-[Tt]oken[=:]))[^\s&,'\"]+"
)


def redacted(text: str) -> str:
    for name in _VARIABLES:
        if len(secret := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    for name in _ENDPOINT_VARIABLES:  # a mistyped one need not look like a URL
        if login := os.environ.get(name, "").rpartition("@")[0]:
            text = text.replace(f"{login}@", "***@")
    return _PATTERNS.sub("***", text)
