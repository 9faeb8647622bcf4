"""Replies made ahead of time: JSON keyed by query, compressed as browsers inflate natively."""

import zlib
from collections.abc import Iterable, Mapping

import msgspec

from inspector.view.replies import Query, Reply, plain_scalar, reply
from inspector.view.view import View

Entries = dict[str, msgspec.Raw]
"""Encoded replies, by the key of their query."""


# The standard library's encoder would take a tenth of a report's time. Bytes become Base64.
encode = msgspec.json.Encoder(enc_hook=plain_scalar).encode


def query_key(query: Query) -> str:
    return encode(query).decode()


def entries_of(answered: Iterable[tuple[Query, Reply]]) -> Entries:
    return {query_key(query): msgspec.Raw(encode(answer)) for query, answer in answered}


def entries_for(view: View, queries: Iterable[Query]) -> Entries:
    return entries_of((query, reply(view, query)) for query in queries)


def pack(entries: Mapping[str, object]) -> bytes:
    return zlib.compress(encode(entries), 2)


def pack_replies(view: View, *queries: Query) -> bytes:
    return pack(entries_for(view, queries))
