"""A participant in Chromium, who reads the screen and works a real pointer and keyboard."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator

from playwright.sync_api import Browser, Page, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
REACTION = 0.25  # seconds; a scale takes no quicker answer
SCALE_HEIGHT = 0.76  # of a scene's height
# The marker's number is the only bold one to the right of the scale.
MARKER = """() => [...document.querySelectorAll("#scene .shape")]
    .find((each) => each.style.fontWeight == "bold" && each.style.textAlign == "left")"""
ASKING = f"""() => {{ const marker = ({MARKER})();
    return marker?.style.color == "rgb(255, 255, 255)" && [Number(marker.textContent)]; }}"""


@contextlib.contextmanager
def chromium(*flags: str, headless: bool = True) -> Iterator[Browser]:
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Install Chromium."
    with sync_playwright() as playwright:
        short = os.environ | {"TMPDIR": "/tmp"}  # Chromium's socket doesn't fit in a test's own folder's long path
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, *flags], headless=headless, env=short)


class Visitor:
    def __init__(self, page: Page, url: str, scale: int = 100) -> None:
        size = page.viewport_size
        assert size
        self.pixels_per_point = SCALE_HEIGHT * min(size["height"], 0.75 * size["width"]) / scale
        self.page, self._x, self._y = page, 0.0, 0.0
        self.errors: list[str] = []
        self.requests: list[str] = []
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(url)

    @property
    def text(self) -> str:
        return self.page.inner_text("main")

    def see(self, text: str) -> None:
        self.page.wait_for_function("text => document.querySelector('main').innerText.includes(text)", arg=text)

    def click(self, words: str) -> None:
        button = self.page.get_by_role("button", name=words, exact=True).element_handle()
        self.page.wait_for_timeout(270)  # a quicker one counts as half of a double click
        button.scroll_into_view_if_needed()
        box = button.bounding_box()
        assert box
        self._x, self._y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.move(self._x - 30, self._y)  # and so would one from a pointer that hasn't moved
        self.page.mouse.click(self._x, self._y)
        button.wait_for_element_state("hidden")
        self.slide(1, 0)  # the first movement after a capture is left out

    def read_until(self, words: str) -> None:
        """Page on, up to a page with this option."""
        while words not in (options := self.options()):
            self.click(options[0])

    def options(self) -> list[str]:
        self.page.wait_for_selector("#options > *")
        return self.page.locator("#options > *").all_inner_texts()

    def marker(self) -> int:
        """Its value, once there is a question."""
        return int(self.page.wait_for_function(ASKING).json_value()[0])

    def slide(self, right: float, up: float) -> None:
        self._x, self._y = self._x + right, self._y - up
        self.page.mouse.move(self._x, self._y)

    def press(self) -> None:
        self.page.mouse.down()
        self.page.mouse.up()

    def answer(self, goal: int, *, after: float = REACTION) -> None:
        way = goal - self.marker()
        began = time.monotonic()
        self.slide(20, 0)
        self.slide(-20, 0)  # a hand is never quite still
        while way:
            self.slide(0, way * self.pixels_per_point)
            self.page.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
            way = goal - self.marker()
        self.page.wait_for_timeout(1000 * max(began + after - time.monotonic(), 0))
        self.press()
        self.page.wait_for_function(f"() => !({ASKING})()")
