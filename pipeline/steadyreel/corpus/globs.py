"""The one meaning of a glob, for INPUT, for rules and for `forget`.

`*` and `?` stay within one name, `**` stands for any folders, and a folder that matches brings all that it holds.
"""

import fnmatch
import re

_WILDCARDS = re.compile(r"(\*+|\?|\[!?+\]?+[^]]*\])")


def glob_regex(glob: str, ranges: bool = True) -> str:
    """For a whole path, in Python's dialect and in Arrow's. Without `ranges`, brackets stand only for themselves."""

    def translated(token: str) -> str:
        if token[0] != "[":
            return "[^/]" if token == "?" else "[^/]*"
        # A folder may really be called "[2027]".
        return f"(?:{fnmatch.translate(token)[:-2]}|{re.escape(token)})" if ranges else re.escape(token)

    regex = ""
    parts = glob.removesuffix("/**").split("/")
    for number, part in enumerate(parts, start=1):
        if part == "**" and number < len(parts):
            regex += "(?:.*/)?"
        else:
            pieces = _WILDCARDS.split(part)
            regex += "".join(translated(piece) if at % 2 else re.escape(piece) for at, piece in enumerate(pieces))
            regex += "/" * (number < len(parts))
    return f"(?s:{regex}(?:/.*)?)"


def may_hold_matches(glob: str, folder: str) -> bool:
    parts = glob.split("/")[: folder.count("/") + 1]
    if "**" in parts:
        del parts[parts.index("**") + 1 :]
    return re.fullmatch(glob_regex("/".join(parts)), folder) is not None
