"""A few of a model's answered requests, kept whole in the ledger to be asked again."""

import math
from itertools import chain

from presto_prompt._calls.ledger import Ledger
from presto_prompt._models.base import Reply, Request

_SPACING = 1.2  # Each is this much later in the run than the last: about 30 of 1,000 requests.


class Samples:
    """Those that an earlier process kept are the ones to ask again."""

    def __init__(self, ledger: Ledger, role: str, model: str) -> None:
        self._ledger, self._event = ledger, f"sample:{role}:{model}"
        self._count = sum(
            call.role == role and call.key in ledger.stored_earlier for call in ledger.calls
        )
        self._earlier = {key: Request(**request) for key, request in ledger.events(self._event)}

    def add(self, key: str, request: Request, reply: Reply) -> None:
        """Hear of a new reply, and keep its request if that is due."""
        if _is_comparable(request, reply):
            self._count += 1
            if int(math.log(self._count + 1, _SPACING)) > int(math.log(self._count, _SPACING)):
                self._ledger.append(self._event, [key, request.to_json()])

    def add_replayed(self, key: str, request: Request) -> None:
        """Hear of a request that the ledger answered. Earlier releases kept no others."""
        self._earlier.setdefault(key, request)

    def earlier(self) -> list[tuple[Request, Reply]]:
        """From both ends of the run in turn, and those with a reply of their own first."""
        keys = [key for key in self._earlier if key in self._ledger.stored_earlier]
        first: dict[str, tuple[Request, Reply]] = {}
        others = []
        for key in dict.fromkeys(chain.from_iterable(zip(reversed(keys), keys, strict=True))):
            request, reply = self._earlier[key], self._ledger.replies.get(key)
            if reply is None or not _is_comparable(request, reply):
                continue
            if reply.text in first:
                others.append((request, reply))
            else:
                first[reply.text] = request, reply
        return [*first.values(), *others]


def _is_comparable(request: Request, reply: Reply) -> bool:
    return bool(reply.text) and not request.temperature
