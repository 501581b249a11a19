"""Decide what a server's error means."""

import math
import re
import time
from collections.abc import Iterable
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal

from presto_prompt._messages import Message
from presto_prompt._models.answers import Answer, as_object
from presto_prompt._models.base import Outcome
from presto_prompt._models.parameters import LENGTH_FIELDS
from presto_prompt._prompt.roles import SYSTEM_ROLES

Cause = Literal[
    "quota",
    "key",
    "rate",
    "outage",
    "redirect",
    "not_chat",
    "not_found",
    "filtered",
    "malformed",
    "too_long",
    "out_of_tokens",
    "bad_request",
]


ABOUT_ONE_REQUEST: dict[Cause, Outcome] = {
    "filtered": "filtered",
    "too_long": "rejected",
    "out_of_tokens": "truncated",
    "malformed": "empty",
    "bad_request": "rejected",  # Only once the parameters have worked.
}
"""The causes that cost one row, with that row's outcome."""


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Not "exceeded your current quota": Gemini says that of a limit per minute too.
_QUOTA = _any_of(
    "insufficient_quota",
    "credit_balance_exhausted",
    "credit balance is too low",
    "(spend|usage|hard)_limit_(exceeded|reached)",
    "budget_exceeded",
    "billing_not_active",
    "reached your specified.{0,20} usage limits",
)
_DAILY_QUOTA = re.compile(r"(Requests|Tokens)\w*PerDay|free-models-per-day")
_KEY = _any_of("invalid_api_key", "api_key_invalid", "api key (not valid|expired)", "valid api key")
_FILTERED = _any_of(
    "content_filter",
    "content_policy_violation",
    "content (management|filtering) policy",
    "(input|prompt) was flagged",
    "prohibited_content",
    "content exists risk",
    "data_inspection_failed",
    "violating our usage policy",
)
# Groq checks what the model wrote, and answers with an error if that is not what was asked for.
_MALFORMED = _any_of("json_validate_failed", "tool_use_failed", "output_parse_failed")
_NOT_CHAT = _any_of(
    "(only (supported|available) (in|on|via|through|with)|use) (the )?(/?v1/)?responses",
    "not a chat model",
    "chatCompletion operation does not work",
)
_NO_MODEL = _any_of(
    "model_(not_found|not_available|decommissioned)",
    "invalid[_ ]model",
    "model not exist",
    "model identifier is invalid",
)
_NO_SYSTEM_ROLE = _any_of(
    r"\b(system|developer)\W{1,3}(role|message|prompt|instruction)s?\W+(is |are )?"
    "(not (supported|allowed|enabled|permitted)|unsupported)",
    r"(not support|n't support|(unsupported|unknown|invalid|unexpected) (message )?role)"
    r"\W+(the |a |role\W+)?(system|developer)\b",
    r"role\W+(system|developer)\W+is not (supported|allowed)",
    r"only user,? (and )?assistant (and tool )?roles are supported",
)
_IMAGES = _any_of("image", r"\bvision", "multi-?modal", r"content\W+must be a string")
_CANNOT_SEE = _any_of("(not |n't |un)support", "missing data required")
_MUST_ALTERNATE = _any_of("roles must alternate")
_ORDER_OF_TURNS = _any_of(
    "prefill",
    "alternate",
    "(first|last|final) (message|role|turn)",
    r"(begin|start|end)\w* with (an? |the )?(user|model|assistant)",
    "immediately after a user turn",
)
_TOO_LONG = _any_of(
    "context[_ ](length|size|window)",
    "maximum model length",
    "(prompt|input) (is )?too long",
    "reduce the length of the messages",
    "tokens . .max_new_tokens. must be",
    "string_above_max_length",
    "input token count.{0,40} exceeds",
    "exceed context limit",
)
# One request above the account's limit per minute. It comes as a 429, but no wait helps.
_TOO_LARGE = _any_of("request too large")
_OUT_OF_TOKENS = _any_of(
    "max_tokens or model output limit was reached", "max completion tokens reached before"
)
_UNSUPPORTED = _any_of(
    "unsupported",
    "not (supported|permitted|allowed)",
    "(does not|doesn't) support",
    "unrecogni[sz]ed",
    "unknown",
    "unexpected",
    "deprecated",
    "instead",
)
_DURATION = r"(?:\d+(?:\.\d+)?(?:ms|[hms]))+\b"
_RETRY_HINT = re.compile(rf'(?:"retryDelay":\s*"|(?:retry|try again) in )({_DURATION})')
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class Failure:
    """An error answer. `message` is the server's own text, and may hold a secret."""

    def __init__(self, answer: Answer, error: dict[str, Any]) -> None:
        self._answer = answer
        self._parameter = error.get("param")
        self.message = answer.headers.get("location") or _message(error) or answer.text
        self._words = f"{error.get('code')} {error.get('type')} {self.message}"
        code = str(error.get("code"))
        inner_status = int(code) if re.fullmatch(r"[45]\d\d", code) else answer.status
        self.status = answer.status if answer.status >= 300 else inner_status

    def cause(self) -> Cause:
        status, words = self.status, self._words
        if 300 <= status < 400:
            return "redirect"
        if _QUOTA.search(words) or (status == 429 and _DAILY_QUOTA.search(self._answer.text)):
            return "quota"
        if status == 402:
            return "quota" if self.retry_after() is None else "rate"
        if _TOO_LARGE.search(words):
            return "too_long"
        if status == 429 or "rate_limit" in words:
            return "rate"
        if status in (408, 409, 425, 498, 499) or status >= 500:
            return "outage"
        if status in (401, 407) or _KEY.search(words):
            return "key"
        if _FILTERED.search(words):
            return "filtered"
        if status == 413 or _TOO_LONG.search(words):  # Together answers this with a 403.
            return "too_long"
        if status == 403:
            return "key"
        if _OUT_OF_TOKENS.search(self._answer.text):
            return "out_of_tokens"
        if _MALFORMED.search(words):
            return "malformed"
        if _NOT_CHAT.search(words):
            return "not_chat"
        if status in (404, 405) or _NO_MODEL.search(words):
            return "not_found"
        return "bad_request" if status >= 400 else "outage"

    def refuses_system_role(self, sent: list[Message]) -> bool:
        """Whether the error blames a system message. A chat template's error may come as a 500."""
        others = [turn["role"] for turn in sent if turn["role"] not in SYSTEM_ROLES]
        if len(others) == len(sent):
            return False
        alternate = set(others[::2]) <= {"user"} and set(others[1::2]) <= {"assistant"}
        if alternate and _MUST_ALTERNATE.search(self.message):
            return True
        return _NO_SYSTEM_ROLE.search(self.message) is not None

    def refuses_images(self, model: str) -> bool:
        """Whether the error blames an image. A server without sight may answer 404 or 500."""
        words, cause = self.message.replace(model, "") if model[3:] else self.message, self.cause()
        is_lasting = cause in ("bad_request", "not_found") or (
            cause == "outage" and _CANNOT_SEE.search(words)
        )
        return bool(is_lasting and _IMAGES.search(words))

    def refuses_order_of_turns(self) -> bool:
        """Whether the error is about who speaks first or last."""
        return _ORDER_OF_TURNS.search(self.message) is not None

    def refused(self, sent: Iterable[str]) -> list[str]:
        """Those of the sent parameters that the error blames."""
        names = [name for name in sent if name not in ("model", "messages")]
        if self._parameter in names:
            names = [self._parameter]
        else:
            # A name followed by a quote and a colon is only an echo of the request.
            names = [
                name
                for name in names
                if re.search(rf"""\b{re.escape(name)}\b(?!\\?["']:\s*[\d{{\[])""", self.message)
            ]
        # A limit that is too high or too low stays so under its other name.
        is_unsupported = _UNSUPPORTED.search(self._words)
        return [name for name in names if is_unsupported or name not in LENGTH_FIELDS]

    def retry_after(self) -> float | None:
        """The seconds that the server asks us to wait, if it says."""
        headers = self._answer.headers
        for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            try:
                seconds = float(headers.get(header, "")) * unit
            except ValueError:
                continue
            if math.isfinite(seconds):
                return max(0.0, seconds)
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0.0, mktime_tz(date) - time.time())
        if hint := _RETRY_HINT.search(self._answer.text):
            return _seconds(hint[1])
        resets = [
            headers.get(f"x-ratelimit-reset-{limit}", "")
            for limit in ("requests", "tokens")
            if headers.get(f"x-ratelimit-remaining-{limit}", "0") == "0" and self.status == 429
        ]
        return max(map(_seconds, resets), default=0) or None


def _seconds(duration: str) -> float:
    """Of one such as 7m12s."""
    parts = re.findall(r"(\d+(?:\.\d+)?)(ms|[hms])", duration)
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)


def _message(error: dict[str, Any]) -> str:
    message = error.get("message") or error.get("detail") or ""
    if isinstance(message, dict):  # Mistral
        message = message.get("detail") or message
    if isinstance(message, list):
        # FastAPI lists each bad field, beside a copy of the input.
        fields = map(as_object, message)
        message = "; ".join(f"{field.get('loc')} {field.get('msg')}" for field in fields)
    # OpenRouter passes on the provider's own error here.
    upstream = as_object(error.get("metadata")).get("raw") or ""
    return f"{message} {upstream}".strip()
