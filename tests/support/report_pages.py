"""Looking at a report, as text and in the browser."""

import html
import re

# A small phone, and A4 paper within the page's margins.
WIDTHS_PX = {"screen": 360, "print": 688}


def shown(page):
    """The text that a page's HTML shows before any script runs."""
    body = page.split("<body>", 1)[-1].partition("<script")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def texts(browser, selector):
    return browser.run(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def overflow_px(browser, media):
    """How far the open page reaches beyond a phone's screen, or beyond the paper."""

    def emulate(command, **params):
        browser.call("goog/cdp/execute", cmd=f"Emulation.{command}", params=params)

    emulate("setDeviceMetricsOverride", width=WIDTHS_PX[media], height=800, deviceScaleFactor=1, mobile=False)
    emulate("setEmulatedMedia", media=media)
    try:
        browser.call("refresh")
        browser.run("return typeof drawn === 'undefined' ? null : drawn")
        return browser.run(
            "const page = document.documentElement; return page.scrollWidth - page.clientWidth"
        )
    finally:
        emulate("clearDeviceMetricsOverride")
        emulate("setEmulatedMedia", media="")
