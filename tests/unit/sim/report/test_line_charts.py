import numpy as np

from nova_green_sim.report.line_charts import Curves, Line
from nova_green_sim.report.page import write_report
from tests.support.browser import chromium

MARKUP = '<a href="https://example.invalid">b</a></script>'


def test_curves_are_drawn_without_timelines_and_names_stay_text(tmp_path):
    x = np.arange(50)
    y = 1 + np.exp(-x / 10)
    lines = [Line("banded", x, y, y - 0.1, y + 0.1), Line(MARKUP, [0, 20, 30, 49], [2, 1.5, np.nan, 1.2])]
    curves = [
        Curves("Learning", "Five seeds.", "Round", MARKUP, lines),
        Curves("Empty", "", "x", "y", []),
        Curves(MARKUP, MARKUP, "Load", "Latency", [Line("one", [10, 90], [1, 100])], log_y=True),
    ]
    write_report(tmp_path / "report.html", "Title", ["policy"], [["a"]], [], curves=curves)
    with chromium() as browser:
        browser.open(tmp_path / "report.html")
        browser.run("return drawn")

        def texts(selector):
            return browser.run(
                "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
            )

        assert texts("h2") == ["Learning", MARKUP]
        assert texts("#curves0 .legendtext") == ["banded", MARKUP]
        assert texts("#curves0 .xtitle, #curves0 .ytitle") == ["Round", MARKUP]
        assert len(texts("#curves0 .js-fill")) == 1
        assert len(texts("#curves0 .scatterlayer .point")) == 3
        assert browser.run("return curves0.layout.xaxis.range[1]") >= 49
        assert browser.run("return curves2.layout.yaxis.type") == "log"
        assert not texts(".chart svg a") and not browser.errors()
