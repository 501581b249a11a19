"""Where requests go, and which credentials may go there."""

import base64
import os
import re
from collections.abc import Mapping
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

from presto_prompt._errors import InputError
from presto_prompt._models.presets import BEDROCK_URL, PRESETS
from presto_prompt._models.redaction import Redactor
from presto_prompt._prompt.model import Api

_SECRET_QUERY = re.compile(r"key|token|secret|pass|pwd|sig|auth|code|credential", re.IGNORECASE)
# Keys can be valid identifiers too, but they are long and never in capitals with underscores.
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+|[A-Za-z_]\w{0,19}", re.ASCII)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OUR_HEADERS = ("Host", "Content-Length", "Content-Type", "Transfer-Encoding", "Accept-Encoding")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_KEY_HEADERS = {"messages": "X-Api-Key", "gemini": "X-Goog-Api-Key"}
_OPENAI_ACCOUNT = {"Openai-Organization": "OPENAI_ORG_ID", "Openai-Project": "OPENAI_PROJECT_ID"}


class Access:
    """An endpoint's address and credentials. `url` and `public_url` hold no secret."""

    def __init__(
        self,
        provider: str,
        base_url: str | None,
        api_key_env: str | None,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """`api_key` is the key itself, for a caller who holds it in no variable.

        In the values of `headers`, `${NAME}` stands for that environment variable.
        """
        self._headers = {name.title(): text.strip() for name, text in (headers or {}).items()}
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
        if "Authorization" in self._headers and (api_key_env or any(self._login)):
            raise InputError("The header Authorization would replace the key. Remove one of them.")
        for name in self._headers:
            if name in _OUR_HEADERS or not _HEADER_NAME.fullmatch(name):
                raise InputError(
                    "Each of the headers needs a name such as X-Team, with no space or colon, "
                    f"other than {', '.join(_OUR_HEADERS)}."
                )

    def headers(self, api: Api) -> dict[str, str]:
        """The user's credentials and own headers. Raises `InputError` if one is not usable."""
        own = {name: _filled_header(name, text) for name, text in self._headers.items()}
        if api == "messages":
            own.setdefault("Anthropic-Version", "2023-06-01")
        has_key = own.keys() & {"Authorization", _KEY_HEADERS.get(api)}
        return own if has_key else self._credentials(api) | own

    def plain_headers(self) -> dict[str, str]:
        """The user's own headers that are no credentials. They may choose what answers."""
        return {
            name: text
            for name, text in self._headers.items()
            if not (_SECRET_QUERY.search(name) or name == "Cookie" or _VARIABLE.search(text))
        }

    def redactor(self) -> Redactor:
        """Masks the secrets everywhere, and the other headers in errors and logs."""
        return Redactor(self.secrets(), private=self.plain_headers().values())

    def _credentials(self, api: Api) -> dict[str, str]:
        if any(self._login):
            return {"Authorization": f"Basic {self._basic_token()}"}
        if self.key_variable is None and not self._given_key:
            return {}
        if api in _KEY_HEADERS:
            return {_KEY_HEADERS[api]: self._checked_key()}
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
        for name in self._headers.keys() - self.plain_headers().keys():
            text = self._headers[name]
            variables = [os.environ.get(each, "").strip() for each in _VARIABLE.findall(text)]
            secrets += variables or [text, text.rpartition(" ")[2]]
        return [secret for secret in (*secrets, self._key()) if secret]

    def key_remedy(self) -> str:
        """What to do when the server does not let us in."""
        if any(self._login):
            return "Check the login in --base-url."
        if "Authorization" in self._headers:
            return "Check the header Authorization."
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


def _filled_header(name: str, text: str) -> str:
    for variable in _VARIABLE.findall(text):
        if not os.environ.get(variable, "").strip():
            raise InputError(f"{variable} is not set. Set it to the value for the header {name}.")
    text = _VARIABLE.sub(lambda match: os.environ[match[1]].strip(), text)
    if not (text.isascii() and text.isprintable()):
        raise InputError(f"The header {name} holds a line break, or a character outside ASCII.")
    return text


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
