"""Dollars for tokens: from the user's own price, or from the list bundled with genai-prices."""

import math
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial

from presto_prompt._errors import InputError
from presto_prompt._models.presets import preset_at

# A look-up takes 0.4 ms, too long for every call. Rates depend only on the size of the input and
# on the time, so they are looked up once for each step of this many tokens, and each half hour.
_STEP = 1000
_HALF_HOUR = 1800
_DAY = 24 * 3600


@dataclass(frozen=True)
class _Rates:
    """Dollars per token of each kind, and per request."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    request: float = 0.0


class Prices:
    """The price of one model at `url`.

    `price_list` serves where the host is no known seller, and is None where calls are then free.
    """

    def __init__(
        self,
        price_list: str | None,
        model: str,
        given: tuple[float, float] | None = None,
        service_tier: str | None = None,
        url: str = "",
    ) -> None:
        self._price_list = price_list
        self._model = model
        self._url = url
        self._context = {"service_tier": service_tier} if service_tier else None
        self._listed: dict[tuple[int, int], _Rates] = {}
        self._dearest: dict[int, int] = {}
        self._given = None
        if given is not None:
            if len(given) != 2 or not all(0 <= rate < math.inf for rate in given):
                raise InputError(
                    f"The price {given} cannot be used. Give dollars per million input and "
                    "output tokens, as in --price 0.15,0.60."
                )
            input_rate, output_rate = given[0] / 1e6, given[1] / 1e6
            self._given = _Rates(input_rate, output_rate, input_rate, input_rate)

    @property
    def is_free(self) -> bool:
        """Whether nobody sells these calls."""
        return not (self._given or self._price_list or self._host)

    @property
    def borrowed_from(self) -> str | None:
        """The seller whose list stands in for that of an unknown host."""
        return None if self._given or self._host else self._seller

    def cost(
        self, input_tokens: int, output_tokens: int, cache_reads: int = 0, cache_writes: int = 0
    ) -> float | None:
        """Dollars now, or None when unknown. Cache reads and writes are part of `input_tokens`."""
        return self._cost(_now(), input_tokens, output_tokens, cache_reads, cache_writes)

    def highest_cost(self, input_tokens: int, output_tokens: int) -> float | None:
        """Dollars at the dearest time of the coming day, or None when unknown."""
        if (now := _now()) not in self._dearest:
            self._dearest[now] = self._dearest_time(now)
        return self._cost(self._dearest[now], input_tokens, output_tokens)

    def _dearest_time(self, now: int) -> int:
        if self._given or self._seller is None:
            return now
        return max(
            range(now, now + _DAY, _HALF_HOUR),
            key=lambda at: self._list_price(at, input_tokens=_STEP, output_tokens=_STEP),
        )

    def _cost(
        self,
        at: int,
        input_tokens: int,
        output_tokens: int,
        cache_reads: int = 0,
        cache_writes: int = 0,
    ) -> float | None:
        if self.is_free:
            return 0.0
        if (rates := self._given or self._listed_rates(at, input_tokens)) is None:
            return None
        if cache_reads + cache_writes > input_tokens:
            cache_reads = cache_writes = 0
        return (
            rates.request
            + rates.input * (input_tokens - cache_reads - cache_writes)
            + rates.cache_read * cache_reads
            + rates.cache_write * cache_writes
            + rates.output * output_tokens
        )

    def _listed_rates(self, at: int, input_tokens: int) -> _Rates | None:
        if self._seller is None:
            return None
        size = max(1, math.ceil(input_tokens / _STEP)) * _STEP
        if (at, size) not in self._listed:
            self._listed[at, size] = self._look_up(at, size)
        return self._listed[at, size]

    @cached_property
    def _host(self) -> str | None:
        """The seller that the address belongs to, if it is a known one."""
        if preset := preset_at(self._url):
            return preset.price_list
        from genai_prices.data_snapshot import get_snapshot

        try:
            return get_snapshot().find_provider(None, None, self._url.lower()).id
        except LookupError:
            return None

    @cached_property
    def _seller(self) -> str | None:
        """The provider whose list has a price for this model. A known host has only its own."""
        if self.is_free:
            return None
        from genai_prices import Usage, calc_price

        sellers = [self._host or self._price_list]
        if self._host is None and self._price_list == "openai":
            # Proxies serve other makers' models under their usual names, or as maker/model.
            sellers += [None, "openrouter"]
        usage = Usage(input_tokens=_STEP, output_tokens=_STEP)
        for seller in sellers:
            try:
                listing = calc_price(usage, self._model, provider_id=seller)
            except LookupError:
                continue
            # The list also holds models without token prices, and computes 0 for them.
            if listing.total_price > 0 or self._model.endswith(":free"):
                return listing.provider.id
        return None

    def _look_up(self, at: int, size: int) -> _Rates:
        dollars = partial(self._list_price, at)
        fee, input_only = dollars(input_tokens=0), dollars(input_tokens=size)
        return _Rates(
            input=(input_only - fee) / size,
            output=(dollars(input_tokens=size, output_tokens=size) - input_only) / size,
            cache_read=(dollars(input_tokens=size, cache_read_tokens=size) - fee) / size,
            cache_write=(dollars(input_tokens=size, cache_write_tokens=size) - fee) / size,
            request=fee,
        )

    def _list_price(self, at: int, **tokens: int) -> float:
        from genai_prices import Usage, calc_price

        listing = calc_price(
            Usage(**tokens),
            self._model,
            provider_id=self._seller,
            genai_request_timestamp=datetime.fromtimestamp(at, UTC),
            price_context=self._context,
        )
        return float(listing.total_price)


def _now() -> int:
    """The start of this half hour, in seconds since 1970."""
    return int(time.time()) // _HALF_HOUR * _HALF_HOUR
