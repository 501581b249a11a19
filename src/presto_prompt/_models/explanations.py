"""What the user is told when a server's error is about more than one request."""

from presto_prompt._models.access import Access
from presto_prompt._models.base import CallError
from presto_prompt._models.failures import Cause


def explain(
    cause: Cause, name: str, access: Access, said: str, retry_after: float | None
) -> CallError:
    """The error for the target `name`. `said` is the server's own words, fit to show."""
    match cause:
        case "key":
            return CallError(f"{name} denies access ({said}). {access.key_remedy()}", "denied")
        case "quota":
            return CallError(
                f"{name} has no quota left ({said}). Add credit, raise the account's limit or "
                "wait for it to reset.",
                "denied",
            )
        case "rate":
            return CallError(
                f"{name} limits the rate of requests ({said}). If this lasts, lower --concurrency.",
                "throttled",
                retry_after=retry_after,
            )
        case "redirect":
            return CallError(
                f"{access.url} redirects elsewhere ({said}), and a key never follows a redirect. "
                "Pass the final address as --base-url.",
                "invalid",
            )
        case "not_chat":
            return CallError(
                f"{name} is served only by another API, such as the Responses API, and presto "
                f"sends chat completions ({said}). Choose another model, or call this one from a "
                "function of your own: --target python:file.py:function.",
                "invalid",
            )
        case "not_found":
            return CallError(
                f"{name} was not found at {access.url} ({said}). Check the model's name and the "
                "base URL; most end in /v1.",
                "invalid",
            )
    return CallError(
        f"{name} failed on the server's side ({said}). If this lasts, check the provider's "
        "status or the server's log.",
        "transient",
        retry_after=retry_after,
    )
