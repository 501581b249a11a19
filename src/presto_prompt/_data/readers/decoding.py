"""Bytes to text."""

import chardet

from presto_prompt._errors import InputError

# Statistics cannot tell the Latin code pages apart, so only Excel's, by far the commonest, is here.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be", "cp1252", "cp1251", "koi8-r", "cp866", "cp1253"),
    *("cp1255", "cp1256", "cp874", "cp932", "euc_jp", "gb18030", "big5", "cp949"),
)


def decode(data: bytes, encoding: str | None, remedy: str) -> tuple[str, str]:
    """The text and the name of its encoding, which is detected unless it is given."""
    if not encoding:
        found = chardet.detect(
            data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False
        )
        encoding = found["encoding"] or "utf-8"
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
