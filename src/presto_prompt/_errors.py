"""The errors that a user is meant to read. Each names its cause and the remedy."""

from typing import Any


class PrestoError(Exception):
    """Base of every error that presto raises on purpose."""


class InputError(PrestoError, ValueError):
    """A file, setting or model cannot be used as given. The command exits with 2."""


class StoppedError(PrestoError):
    """The work stopped early, and the same call resumes it. The command exits with 3."""

    result: Any = None
    """The `Result` that an optimisation had reached by then, or None."""


class CapReachedError(StoppedError):
    """The same call would stop again, since a cap is spent."""


class PoorJudgeError(StoppedError):
    """The same call would stop again, since its judge agrees with people only by chance."""


def newer_format(path: object, version: object, newest: int, kind: str | None = None) -> InputError:
    """The error for a file that a later release wrote."""
    has = f"is a {kind} of" if kind else "has"
    return InputError(
        f"{path} {has} format {version}, and this release reads up to {newest}. "
        "Upgrade presto-prompt."
    )
