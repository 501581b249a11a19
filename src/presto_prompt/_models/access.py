"""Where requests go, and which credentials may go there."""

import base64
import os
import re
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

from presto_prompt._errors import InputError
from presto_prompt._models.presets import BEDROCK_URL, PRESETS

_SECRET_QUERY = re.compile(r"key|token|secret|pass|pwd|sig|auth|code|credential", re.IGNORECASE)
# Keys can be valid identifiers too, but they are long and never in capitals with underscores.
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+|[A-Za-z_]\w{0,19}", re.ASCII)
_OPENAI_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Access:
    """An endpoint's address and credentials. `url` and `public_url` hold no secret."""

    def __init__(
        self,
        provider: str,
        base_url: str | None,
        api_key_env: str | None,
        api_key: str | None = None,
    ) -> None:
        """`api_key` is the key itself, for a caller who holds it in no variable."""
        self._given_key = (api_key or "").strip()
        preset = PRESETS[provider]
        parts = _split(base_url or preset.base_url or _customers_url(provider))
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        if not path and provider in ("azure", "ollama"):
            path = "/openai/v1" if provider == "azure" else "/v1"
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self.query = dict(parse_qsl(parts.query))
        public = {name: text for name, text in self.query.items() if not _SECRET_QUERY.search(name)}
        self.public_url = f"{self.url}?{urlencode(public)}" if public else self.url
        self.is_custom = bool(base_url) and self.url != preset.base_url
        self.is_loopback = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self.key_variable = api_key_env or (None if self.is_custom else preset.key_variable)
        self._login = (unquote(parts.username or ""), unquote(parts.password or ""))
        self._is_openai = provider == "openai" and not self.is_custom
        self._chosen_by_user = bool(base_url or api_key_env or api_key)

        if api_key_env and not (api_key_env in os.environ or _VARIABLE_NAME.fullmatch(api_key_env)):
            raise InputError(
                "--api-key-env takes the name of an environment variable, not the key. Put the "
                "key in a variable such as MY_API_KEY, and pass --api-key-env MY_API_KEY."
            )
        if api_key_env and any(self._login):
            raise InputError(
                "The base URL holds a login and --api-key-env names a key, but a request can "
                "carry only one of them. Remove the other."
            )

    def headers(self) -> dict[str, str]:
        """The headers that identify the user. Raises `InputError` without a usable key."""
        if any(self._login):
            return {"Authorization": f"Basic {self._basic_token()}"}
        if self.key_variable is None and not self._given_key:
            return {}
        headers = {"Authorization": f"Bearer {self._checked_key()}"}
        if self._is_openai:
            self._refuse_foreign_key()
            for header, variable in _OPENAI_ACCOUNT.items():
                if value := os.environ.get(variable, "").strip():
                    headers[header] = value
        return headers

    def secrets(self) -> list[str]:
        """Every value that must not be shown or stored."""
        secrets = [text for name, text in self.query.items() if _SECRET_QUERY.search(name)]
        if any(self._login):
            user, password = self._login
            secrets += [password or user, self._basic_token()]
        return [secret for secret in (*secrets, self._key()) if secret]

    def key_remedy(self) -> str:
        """What to do when the server does not let us in."""
        if any(self._login):
            return "Check the login in --base-url."
        if self.key_variable:
            return f"Check the key in {self.key_variable}, and that it may use this model."
        return "No key was sent: name the variable that holds one with --api-key-env."

    def _basic_token(self) -> str:
        return base64.b64encode(":".join(self._login).encode()).decode()

    def _key(self) -> str:
        return self._given_key or os.environ.get(self.key_variable or "", "").strip()

    def _checked_key(self) -> str:
        if not (key := self._key()):
            raise InputError(
                f"{self.key_variable} is not set. Set it to your key for {self.url}, or name "
                "another variable with --api-key-env."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                f"{self.key_variable} holds a line break or another character that no key has. "
                "Copy the key again."
            )
        return key

    def _refuse_foreign_key(self) -> None:
        other_server = os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")
        if other_server not in ("", self.url) and not self._chosen_by_user:
            raise InputError(
                "OPENAI_BASE_URL is set, so OPENAI_API_KEY may belong to a server other than "
                'OpenAI. To use that server, pass --base-url "$OPENAI_BASE_URL" --api-key-env '
                "OPENAI_API_KEY. To use OpenAI, unset OPENAI_BASE_URL."
            )


def _customers_url(provider: str) -> str:
    return _bedrock_url() if provider == "bedrock" else _azure_url()


def _bedrock_url() -> str:
    region = (os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "").strip()
    if re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", region):
        return BEDROCK_URL.format(region=region)
    raise InputError(
        "Bedrock needs a region. Set AWS_REGION to one such as us-west-2, or pass --base-url."
    )


def _azure_url() -> str:
    if url := os.environ.get("AZURE_OPENAI_ENDPOINT"):
        return url
    raise InputError(
        "Azure needs the address of your resource. Set AZURE_OPENAI_ENDPOINT to "
        "https://RESOURCE.openai.azure.com, or pass --base-url."
    )


def _split(url: str) -> SplitResult:
    url = url.strip()
    try:
        parts = urlsplit(url)
        # A "/", "?" or "#" in a password moves the rest of the login out of the host part.
        login_is_whole = url.count("@") == parts.netloc.count("@") or "/@" in parts.path
        is_plain = url.isprintable() and " " not in url and login_is_whole
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain:
            return parts
    except ValueError:
        pass
    raise InputError(
        "The base URL is not a valid http or https address. Write it as in "
        "http://localhost:8000/v1, with any special character in a password percent-encoded."
    )
