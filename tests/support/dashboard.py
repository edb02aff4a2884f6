"""Using Horizon in the browser, as a person would."""

import base64

from tests.cloud.harness.processes import wait_until
from tests.support.report_pages import texts

TAB, ENTER = "\ue004", "\ue007"
MOST_TABS = 150
# Horizon's scripts take over links and forms only once Angular has started.
READY = """
return document.readyState === 'complete' && !window.leaving && !document.querySelector('.modal.loading')
    && !!window.jQuery
    && !!jQuery._data(document, 'events')?.click?.some(one => one.selector === '.ajax-modal')
"""
FILL = """
const field = document.querySelector(`.modal form [name=${arguments[0]}], main form [name=${arguments[0]}]`);
if (!field.options) field.value = arguments[1];
else for (const option of field.options) option.selected = [arguments[1]].flat().includes(option.text);
"""
ROWS = """
const words = cell => cell.innerText.trim(), table = document.getElementById(arguments[0]);
const titles = [...table.querySelectorAll('.table_column_header th')].map(words);
return [...table.querySelectorAll('tbody tr:not(.empty)')].map(
    row => Object.fromEntries([...row.cells].map((cell, at) => [titles[at], words(cell)])));
"""
# In one script, as Horizon may replace the row of a running job at any time.
CLICK = """
const [label, row] = arguments;
const places = row
    ? [...document.querySelectorAll('main tr')].filter(one => one.cells[0].innerText.trim() === row)
    : [document.querySelector('main')];
const found = [...places[0].querySelectorAll('a, button')].find(one => one.textContent.trim() === label);
if (!found) throw new Error(`there is no ${label}`);
found.click();
"""


class Visitor:
    def __init__(self, browser, url):
        self.browser, self.url, self._user = browser, url, None

    def log_in(self, user):
        if user is self._user:
            return
        self.browser.call("goog/cdp/execute", cmd="Network.clearBrowserCookies", params={})
        self.open("auth/login/?next=/settings/")
        for name in ("username", "password"):
            self._type(f"#id_{name}", user.credentials[name])
        self._leave(lambda: self._type("#id_password", ENTER))
        self._user = user

    def open(self, path):
        self.browser.call("url", url=f"{self.url}/{path}")
        self._wait(READY, f"{path} to load")
        return self.text()

    def text(self, selector="main"):
        return " ".join(" ".join(texts(self.browser, selector)).split())

    def rows(self, table):
        return self.browser.run(ROWS, table)

    def figures(self):
        return dict(
            zip(
                *(texts(self.browser, f".green-figures {one}") for one in ("dt", ".green-value")), strict=True
            )
        )

    def follow(self, label, row=None):
        """Click a link or a button that leads to another page."""
        self._leave(lambda: self._click(label, row))

    def press(self, label, row=None):
        """Click a button that opens a form."""
        self._click(label, row)
        self.wait_form()

    def wait_form(self):
        self._wait("return !!document.querySelector('.modal.in form')", "the form")

    def fill(self, **fields):
        for name, value in fields.items():
            self.browser.run(FILL, name, value)

    def upload(self, name, path):
        self._type(f".modal [name={name}]", str(path))

    def submit(self, send=None, **fields):
        """Returns what the form says if it is refused, and otherwise None, once the next page is there."""
        self.fill(**fields)
        self.browser.run("window.leaving = true; document.querySelector('.modal form').dataset.sent = 1")
        if send:
            send()
        else:
            self.browser.run("document.querySelector('.modal [type=submit]').click()")
        refusal = "document.querySelector('.modal form:not([data-sent]) :is(.alert-danger, .has-error)')"
        self._wait(f"if ({refusal}) return true; {READY}", "the answer to the form")
        return self.text(".modal form:not([data-sent]) :is(.alert-danger, .help-block)") or None

    def keys(self, keys):
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.browser.call("actions", actions=[{"type": "key", "id": "keyboard", "actions": steps}])

    def tab_to(self, test):
        """Press Tab until the focused element, `e`, passes the test."""
        for _ in range(MOST_TABS):
            if self.browser.run(f"const e = document.activeElement; return !!({test})"):
                return
            self.keys(TAB)
        raise AssertionError(f"the Tab key does not reach {test}")

    def download(self, path):
        return self.browser.run("return fetch(arguments[0]).then(reply => reply.text())", f"/{path}")

    def screenshot(self):
        reply = self.browser.call("goog/cdp/execute", cmd="Page.captureScreenshot", params={})
        return base64.b64decode(reply["data"])

    def _click(self, label, row):
        self.browser.run(CLICK, label, row)

    def _type(self, selector, text):
        [element] = self.browser.call("element", using="css selector", value=selector).values()
        self.browser.call(f"element/{element}/value", text=text)

    def _leave(self, action):
        self.browser.run("window.leaving = true")
        action()
        self._wait(READY, "the next page")

    def _wait(self, script, what):
        def check():
            try:
                return self.browser.run(script)
            except AssertionError as error:
                # The browser drops a script whose page is replaced while it runs.
                if not any(word in str(error) for word in ("navigat", "unload", "context")):
                    raise
                return False

        wait_until(check, what, timeout_s=90, interval_s=0.1)
