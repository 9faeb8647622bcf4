"""Playwright's `expect`, for its own pages and for those of driven_page.py."""

import re

from playwright import sync_api

from tests.support.driven_page import Scope
from tests.support.webdriver import SECONDS, until

TEXTS = "all => all.map(textOf)"

sync_api.expect.set_options(timeout=1000 * SECONDS)


def expect(subject, message=None):
    kind = Expectations if isinstance(subject, Scope) else sync_api.expect
    return kind(subject, message)


def _matches(text, wanted, whole=True):
    if isinstance(wanted, re.Pattern):
        return wanted.search(text)
    wanted = " ".join(wanted.split())
    return text == wanted if whole else wanted in text


class Expectations:
    def __init__(self, subject, message):
        self._subject, self._message = subject, message or ""

    def _all(self, read, is_right):
        def holds():
            seen[:] = self._subject.evaluate_all(read)
            return is_right(seen)

        seen = []
        until(holds, (self._message, self._subject, "which reads", seen))

    def _one(self, read, is_right=bool):
        self._all(
            f"all => Promise.all(all.map({read}))", lambda seen: len(seen) == 1 and is_right(*seen)
        )

    def to_have_count(self, count):
        self._all("all => [all.length]", lambda seen: seen == [count])

    def to_be_attached(self):
        self.to_have_count(1)

    def to_be_visible(self):
        self._one("isVisible")

    def to_be_hidden(self):
        self._all("all => all.map(isVisible)", lambda seen: not any(seen))

    def to_be_focused(self):
        self._one("element => element === document.activeElement")

    def to_be_in_viewport(self, ratio=1e-9):
        self._one("shareInView", lambda share: share >= ratio)

    def to_have_text(self, wanted):
        texts = wanted if isinstance(wanted, list) else [wanted]
        self._all(TEXTS, lambda seen: len(seen) == len(texts) and all(map(_matches, seen, texts)))

    def to_contain_text(self, wanted):
        self._one("textOf", lambda text: _matches(text, wanted, whole=False))

    def not_to_contain_text(self, wanted):
        self._one("textOf", lambda text: not _matches(text, wanted, whole=False))

    def to_have_attribute(self, name, wanted):
        self._one(f"e => e.getAttribute({name!r}) ?? ''", lambda text: _matches(text, wanted))

    def to_have_class(self, wanted):
        self.to_have_attribute("class", wanted)

    def to_have_url(self, url):
        until(lambda: self._subject.url == url, url)
