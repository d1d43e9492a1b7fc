"""The calibration notebook's sliders in JupyterLab, and the report, in a real browser."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import bsync
from bsync.study import notebooks

pytestmark = pytest.mark.browser

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "08_calibration.ipynb"
PATIENCE = 300
SLIDERS = ("self weight", "peer weight", "K", "noise")
QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
QUIET_LAB = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@pytest.fixture
def lab(tmp_path):
    """The address of a copy of the notebook, on a server that reads none of the user's settings."""
    notebook = notebooks.read(NOTEBOOK)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    notebooks.write(notebook, tmp_path / NOTEBOOK.name)

    folders = ("JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME", "JUPYTERLAB_SETTINGS")
    private = {f"{name}_DIR": tmp_path / name for name in (*folders, "JUPYTERLAB_WORKSPACES")}
    # By default JupyterLab draws only the cells that are in view.
    settings = private["JUPYTERLAB_SETTINGS_DIR"] / "@jupyterlab" / "notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')

    token = secrets.token_hex(16)
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", *QUIET_LAB]
    command += ["--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    environment = os.environ | {name: str(path) for name, path in private.items()}
    environment |= {"JUPYTER_TOKEN": token, "IPYTHONDIR": str(tmp_path / "ipython")}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            port = wait_for_port(server, private["JUPYTER_RUNTIME_DIR"])
            yield f"http://127.0.0.1:{port}/lab/tree/{NOTEBOOK.name}?token={token}"
        finally:
            server.terminate()


def wait_for_port(server, runtime):
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        # The server writes the page that opens it after the file that describes it.
        if any(runtime.glob("jpserver-*-open.html")):
            return json.loads(next(runtime.glob("jpserver-*.json")).read_text())["port"]
        time.sleep(0.2)
    pytest.fail("JupyterLab did not start.")


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "This test needs chromium on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.set_default_timeout(PATIENCE * 1000)
        yield page
        browser.close()


def pixels(picture):
    return picture.evaluate(
        """async image => {
            await image.decode();
            const [width, height] = [image.naturalWidth, image.naturalHeight];
            const canvas = Object.assign(document.createElement("canvas"), {width, height});
            canvas.getContext("2d").drawImage(image, 0, 0);
            return canvas.toDataURL();
        }"""
    )


def test_each_slider_redraws_the_picture(lab, page, tmp_path):
    page.goto(lab)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'"
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    errors = page.locator("[data-mime-type='application/vnd.jupyter.stderr'] pre")
    assert not [text for text in errors.all_inner_texts() if "Traceback" in text]

    picture = page.locator("img.widget-image")
    picture.scroll_into_view_if_needed()
    seen = [pixels(picture)]
    for name in SLIDERS:
        slider = page.locator(".widget-slider", has=page.get_by_text(name, exact=True))
        before, started = picture.get_attribute("src"), time.perf_counter()
        slider.get_by_role("slider").press("ArrowRight")
        page.wait_for_function(
            "before => document.querySelector('img.widget-image').src !== before", arg=before
        )
        print(f"{name}: redrawn in {time.perf_counter() - started:.2f} s")
        seen.append(pixels(picture))
    page.screenshot(path=tmp_path / "sliders.png")
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize("width", [360, 1200])
def test_the_report_fits_the_screen_and_asks_for_nothing(page, width, tmp_path):
    log = Path(__file__).parent / "cases/logs/two-weeks.csv"
    bsync.analyse(log, treatment="week2", control="week1", truth="gold", out=tmp_path)
    address, requested = (tmp_path / "report.html").as_uri(), []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address)

    notes = page.locator("details", has=page.get_by_text("Notes", exact=True))
    assert not notes.locator("li").first.is_visible()
    notes.locator("summary").click()
    assert notes.locator("li").first.is_visible()
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert drawn and all(drawn)
    assert [url for url in requested if not url.startswith("data:")] == [address]
