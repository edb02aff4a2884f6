"""Looking at a report in the browser."""

# A small phone, and A4 paper within the page's margins.
WIDTHS_PX = {"screen": 360, "print": 688}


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
