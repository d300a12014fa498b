"""The report in a real Chromium, opened from a file as its reader would."""

import shutil

import pytest

from store_agent.evaluation.options import Hide
from store_agent.evaluation.page import save
from tests.unit.evaluation.shop import dated_shop, evaluated

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="No Chromium is on PATH.")

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HOSTILE = [
    "<script>document.title = 'taken'</script>",
    '"><img src=missing.png onerror=alert(1)>',
    "</bdi></li></ol><h1>Sale</h1><!--",
    "{{ 7 * 7 }} &amp; Crème brûlée 茶",
    "\u202eright to left",
    "W" * 300,
]
TITLE = " ".join(HOSTILE)
NOTE = "</p><style>body { display: none }</style> Generated data"


@pytest.fixture(scope="module")
def result():
    return evaluated(dated_shop(titles=[f"{n} {TITLE}" for n in range(120)]), hold_out=Hide.AUTO, note=NOTE)


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    save(result, path)
    return path


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def test_it_opens_with_the_verdict_and_asks_for_nothing(page, report, result):
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(report.as_uri())
    assert page.get_by_role("heading").first.inner_text() == result.verdict.headline
    assert page.locator("script, img, a, iframe").count() == 0
    charts = page.get_by_role("img", name="Purchases found against")
    assert [chart.locator(".judged circle").count() for chart in charts.all()][2:] == [7, 5]
    assert events == [report.as_uri()]


def test_titles_and_the_note_stay_text(page, report, result):
    page.goto(report.as_uri())
    shown = [t for s in result.samples for t in (*s.bought, s.hidden, *sum(s.lists.values(), ()))]
    assert len(shown) > 30 and all(title.endswith(TITLE) for title in shown)
    assert page.locator(".sample bdi").all_text_contents() == shown
    assert page.get_by_role("note").inner_text() == NOTE


def test_the_policy_stops_a_planted_script_and_style(page, report, tmp_path):
    planted = tmp_path / "planted.html"
    planted.write_text(report.read_text("utf-8").replace("<main>", f"<main>{HOSTILE[0]}{NOTE}"), "utf-8")
    page.goto(planted.as_uri())
    assert page.title() != "taken" and page.locator("h1").is_visible()


def test_bars_are_as_long_as_their_figures(page, report):
    page.goto(report.as_uri())
    table = page.locator(".bars").first
    widths = table.locator(".bar").evaluate_all("bars => bars.map(bar => bar.getBBox().width)")
    found = [float(text) for text in table.locator("td:last-child").all_inner_texts()]
    assert len(found) == 11 and found == sorted(found, reverse=True)
    assert [width / widths[0] for width in widths] == pytest.approx([n / found[0] for n in found], rel=0.01)


@pytest.mark.parametrize("width", [320, 375, 520, 800, 1000, 1280])
def test_nothing_spills_or_collides_at_any_width(page, report, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report.as_uri())
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    cut_off = page.locator(".card, details, .figures td").evaluate_all(
        "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.innerText)"
    )
    assert not cut_off
    gaps = page.locator(".tick + .tick").evaluate_all(
        """ticks => ticks.map(tick =>
            tick.getBoundingClientRect().left - tick.previousElementSibling.getBoundingClientRect().right)"""
    )
    assert min(gaps) > 0


@pytest.mark.parametrize(("scheme", "dark_page"), [("light", False), ("dark", True)])
def test_text_has_enough_contrast_in_both_schemes(page, report, scheme, dark_page):
    page.emulate_media(color_scheme=scheme)
    page.goto(report.as_uri())

    def luminance(selector, part):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{part}")
        linear = [((int(channel) / 255 + 0.055) / 1.055) ** 2.4 for channel in colour[4:-1].split(",")]
        return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    for ground in (luminance("body", "backgroundColor"), luminance(".card", "backgroundColor")):
        assert (ground < 0.5) == dark_page
        for ink in (luminance(text, "color") for text in ("h1", "footer", ".judged h4", ".rival h4")):
            assert max(ink / ground, ground / ink) >= 4.5  # WCAG 2 level AA
