"""A saved transcript in a real browser, with no network and at a phone's width."""

import shutil

import nbformat
import pytest
from chatter import AS_SHOWN, many_calls, recorded
from nbconvert import HTMLExporter
from test_browser import QUIET_BROWSER

from bsync.notebook import transcript

pytestmark = pytest.mark.browser

PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def debate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debate")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return transcript(recorded(folder), "markup")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "This test needs chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a transcript's file. It may ask for nothing else, and may raise no error."""
    path, requests, errors = tmp_path / "transcript.html", [], []

    def open_file(shown, **options):
        page = browser.new_page(viewport=PHONE, offline=True, **options)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(shown.save(path).as_uri())
        return page

    yield open_file
    for context in browser.contexts:
        context.close()
    assert (requests, errors) == ([path.as_uri()], [])


def where(page):
    return page.inner_text("#position"), page.inner_text("h1")


def replies(page):
    return page.locator(".reply .text").all_text_contents()


def test_it_opens_at_its_item_and_steps_through_all(opened, debate):
    page = opened(debate)
    assert where(page) == ("2 of 6", "calm, item markup")
    page.click("#previous")
    assert page.is_disabled("#previous")
    for _ in range(3):
        page.click("#next")
    assert where(page) == ("4 of 6", "urgent, item tides")
    assert replies(page) == ["I am agent 0.", "I am agent 1.", "B", "B"]
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    assert where(page) == ("6 of 6", "urgent, item trouble")
    assert page.is_disabled("#next")


def test_filters_by_tag_and_status_hold_together(opened, debate):
    page = opened(debate)
    page.get_by_label("status").select_option("unusable")
    assert where(page) == ("1 of 2", "calm, item trouble")
    assert replies(page) == ["I was about to", "Hmm."]
    page.get_by_label("round").select_option("1")
    assert page.locator(".mark").all_inner_texts() == ["unusable", "cut off", "shared"]
    page.get_by_label("agent").select_option("1")
    assert where(page) == ("0 of 0", "No call passes these filters")
    assert page.is_disabled("#next") and not replies(page)
    page.get_by_label("status").select_option("All")
    assert where(page)[0] == "3 of 6"
    assert replies(page) == ["I am agent 1."]


def test_what_is_folded_opens_to_all_that_the_agent_saw(opened, debate):
    page = opened(debate)
    page.click("#previous")
    last = page.locator("article").last
    assert last.locator(".seen").count() == 1
    last.get_by_text("3 earlier turns").click()
    last.get_by_text("A picture seen before").click()
    assert last.locator(".seen .text").all_text_contents()[:3] == [
        "You are agent 1.",
        "Speak of tides.",
        "I am agent 1.",
    ]
    assert last.locator("img").evaluate("async i => (await i.decode(), i.naturalWidth)") == 600


def test_an_agents_text_stays_text_and_fits_a_phone(opened, debate):
    page = opened(debate)
    assert replies(page)[0] == AS_SHOWN
    assert page.title() == "Transcript"
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_the_policy_lets_no_other_script_run(opened, debate):
    page = opened(debate)
    page.evaluate(
        """() => {
            const script = document.createElement("script");
            script.textContent = "document.title = 'ran'";
            document.body.append(script);
        }"""
    )
    assert page.title() == "Transcript"


def test_a_viewer_with_no_scripts_shows_one_conversation(opened, debate):
    page = opened(debate, java_script_enabled=False)
    assert page.locator("blockquote div").first.inner_text() == AS_SHOWN


def test_a_notebooks_form_survives_nbconvert(browser, debate):
    output = nbformat.v4.new_output("display_data", {"text/html": debate._repr_html_()})
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[output])])
    page = browser.new_page(offline=True)
    page.set_content(HTMLExporter(template_name="basic").from_notebook_node(notebook)[0])
    assert page.locator("blockquote div").first.inner_text() == AS_SHOWN
    assert page.title() == ""


def test_a_hundred_thousand_calls_can_be_searched(opened):
    page = opened(transcript(many_calls(10_000, 10)))
    assert where(page)[0] == "1 of 10,000"
    page.get_by_label("item").fill("7654")
    assert where(page) == ("1 of 1", "big, item 7654")
    page.get_by_label("item").fill("")
    page.get_by_label("status").select_option("cut off")
    assert replies(page) == ["Reply 9 about item 9999"]


def test_a_long_conversation_is_drawn_a_part_at_a_time(opened):
    page = opened(transcript(many_calls(1, 250)))
    assert len(replies(page)) == 200
    page.click("#more")
    assert len(replies(page)) == 250 and page.is_hidden("#more")
