"""Bytes to text."""

import chardet

from presto_prompt._errors import InputError


def decode(data: bytes, encoding: str | None, remedy: str) -> tuple[str, str]:
    """The text and the name of its encoding, which is detected unless it is given."""
    if not encoding:
        found = chardet.detect(
            data,
            max_bytes=len(data) + 1,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
            compat_names=False,
        )
        encoding = found["encoding"] or "utf-8"
        if not encoding.startswith("utf"):
            _refuse_damaged_utf8(data, remedy)
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(f"line {line} is not valid {encoding}. {remedy}") from None
    except (LookupError, UnicodeError):
        raise InputError(f"{encoding!r} is not a known text encoding. {remedy}") from None
    if (position := text.find("\x00")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(f"line {line} holds a zero byte, so this is not plain text. {remedy}")
    return text, encoding


def _refuse_damaged_utf8(data: bytes, remedy: str) -> None:
    """A code page would garble every sound character of such a file for the sake of a bad one."""
    text = data.decode("utf-8", "replace")
    damaged = text.count("\ufffd")
    if 0 < 2 * damaged <= len(text) - len(text.encode("ascii", "ignore")):
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise InputError(f"it is UTF-8 with a damaged byte on line {line}. Retype it. {remedy}")
