"""The part of Playwright's Page and Locator that the report's tests use, over WebDriver.

With these, a test that is written once runs in Firefox and WebKit too.
"""

import base64
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support.webdriver import until

LOCATING = (Path(__file__).parent / "locating.js").read_text()
KEYS = {
    "Backspace": "\ue003",
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Shift": "\ue008",
    "Control": "\ue009",
    "Escape": "\ue00c",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}
WATCH_ERRORS = """() => {
    window.errors = [];
    addEventListener("error", ({ message }) => errors.push(message));
    addEventListener("unhandledrejection", ({ reason }) => errors.push(`${reason}`));
}"""
# WebDriver cannot see downloads, so the file is taken from the link that would start one.
CATCH_DOWNLOAD = """() => {
    const create = URL.createObjectURL, blobs = {};
    URL.createObjectURL = (blob) => { const url = create(blob); blobs[url] = blob; return url; };
    window.download = new Promise((resolve) => {
        HTMLAnchorElement.prototype.click = function () {
            const reader = new FileReader();
            reader.onload = () => resolve([this.download, reader.result.split("base64,")[1]]);
            reader.readAsDataURL(blobs[this.href]);
        };
    });
}"""


class Keyboard:
    def __init__(self, driver):
        self._driver = driver

    def _act(self, strokes):
        self._driver.act("key", [{"type": kind, "value": KEYS.get(k, k)} for kind, k in strokes])

    def down(self, key):
        self._act([("keyDown", key)])

    def up(self, key):
        self._act([("keyUp", key)])

    def press(self, chord):
        keys = [chord] if chord == "+" else chord.split("+")
        self._act([*(("keyDown", key) for key in keys), *(("keyUp", key) for key in keys[::-1])])


class Mouse:
    def __init__(self, driver):
        self._driver, self._place = driver, {"x": 0, "y": 0}

    def press(self, *kinds):
        self._driver.act("pointer", [{"type": f"pointer{kind}", "button": 0} for kind in kinds])

    def move(self, x, y):
        self._place = {"x": round(x), "y": round(y)}
        self._driver.act("pointer", [{"type": "pointerMove", "duration": 0} | self._place])

    def down(self):
        self.press("Down")

    def up(self):
        self.press("Up")

    def wheel(self, x, y):
        self._driver.act("wheel", [{"type": "scroll", "deltaX": x, "deltaY": y} | self._place])


class Scope:
    """A page or a locator, to search in. Its steps are those of locating.js."""

    def __init__(self, page, steps=()):
        self.page, self.steps = page, steps

    def _then(self, *step):
        return Locator(self.page, (*self.steps, step))

    def locator(self, css, has_text=None):
        return self._then("css", css).filter(has_text)

    def get_by_role(self, role, name="", exact=False):
        return self._then("role", role, name, exact)

    def get_by_label(self, text, exact=False):
        return self._then("label", text, exact)

    def get_by_text(self, text, exact=False):
        return self._then("text", text, exact)


class Locator(Scope):
    def __repr__(self):
        return f"<Locator {self.steps}>"

    def filter(self, has_text=None, has_not_text=None):
        text = has_text or has_not_text
        return self._then("having", text, bool(has_text)) if text else self

    def nth(self, index):
        return self._then("nth", index)

    @property
    def first(self):
        return self.nth(0)

    def all(self):
        return [self.nth(index) for index in range(self.count())]

    def evaluate_all(self, function, argument=None):
        script = f"{LOCATING}\nreturn ({function})(find(arguments[0]), arguments[1])"
        return self.page.driver.execute(script, self.steps, argument)

    def evaluate(self, function, argument=None):
        once_there = f"async ([found], given) => found ? [await ({function})(found, given)] : null"
        return until(lambda: self.evaluate_all(once_there, argument), self)[0]

    def count(self):
        return self.evaluate_all("all => all.length")

    def inner_text(self):
        return self.evaluate("element => element.innerText").strip()

    def text_content(self):
        return self.evaluate("element => element.textContent")

    def get_attribute(self, name):
        return self.evaluate("(element, name) => element.getAttribute(name)", name)

    def bounding_box(self):
        return self.evaluate("element => element.getBoundingClientRect().toJSON()")

    def wait_for(self):
        until(lambda: self.evaluate("isVisible"), self)

    def hover(self, position=None):
        def arrives():
            if point := self.evaluate("aim", position):
                self.page.mouse.move(*point)
            # It may have moved on in the meantime.
            return point and self.evaluate("isAt", point)

        until(arrives, f"a way to point at {self}")

    def click(self, click_count=1):
        self.hover()
        self.page.mouse.press(*["Down", "Up"] * click_count)

    def dblclick(self):
        self.click(click_count=2)

    def press(self, chord):
        self.evaluate("element => element.focus()")
        self.page.keyboard.press(chord)

    def fill(self, text):
        self.evaluate("field => { field.focus(); field.select(); }")
        self.evaluate("(_, text) => document.execCommand('insertText', false, text)", text)

    def select_option(self, value=None, label=None):
        choose = """(menu, wanted) => {
            const option = [...menu.options].find((o) => [o.value, o.label].includes(wanted));
            if (!option) return false;
            option.selected = true;
            return menu.dispatchEvent(new Event("change", { bubbles: true }));
        }"""
        until(lambda: self.evaluate(choose, label or value), f"an option of {self}")


class Page(Scope):
    def __init__(self, driver, folder):
        super().__init__(self)
        self.driver, self._folder = driver, folder
        self.keyboard, self.mouse = Keyboard(driver), Mouse(driver)
        self.set_viewport_size = driver.resize
        self.errors = []

    @property
    def url(self):
        return self.evaluate("location.href")

    def goto(self, url):
        self.errors += self.evaluate("window.errors?.splice(0) ?? []")
        self.driver.navigate(url)
        self.evaluate(WATCH_ERRORS)

    def evaluate(self, source):
        script = f"const value = {source}; return typeof value === 'function' ? value() : value"
        return self.driver.execute(script)

    def wait_for_function(self, source):
        until(lambda: self.evaluate(source), source)

    @contextmanager
    def expect_download(self):
        self.evaluate(CATCH_DOWNLOAD)
        download = SimpleNamespace()
        yield SimpleNamespace(value=download)
        download.suggested_filename, content = self.evaluate("window.download")
        path = self._folder / download.suggested_filename
        path.write_bytes(base64.b64decode(content))
        download.path = lambda: path
