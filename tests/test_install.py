"""Each way to install, in a clean environment outside the checkout. They use what is committed."""

import json
import os
import subprocess
import sys
import time
from urllib.request import urlopen

import pytest
from studies import ROOT

pytestmark = pytest.mark.install

CLEAN = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}


def sh(*command, cwd, ok=True):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=CLEAN, capture_output=True, text=True
    )
    assert (done.returncode == 0) == ok, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout if ok else done.stderr


def assert_builds(bsync, study):
    pdf = study / "paper" / "paper.pdf"
    pdf.unlink()
    sh(bsync, "build", cwd=study)
    assert pdf.read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_pip(way, tmp_path):
    source = f"git+{ROOT.as_uri()}"
    if way == "wheel":
        sh(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path)
        (source,) = tmp_path.glob("bsync-*.whl")
    sh(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    sh(tmp_path / "env/bin/pip", "install", source, cwd=tmp_path)
    bsync = tmp_path / "env/bin/bsync"

    measured = json.loads(
        sh(bsync, "measure", "simulated:peer=0.3", "--out", "m", "--json", cwd=tmp_path)
    )
    flags = [
        "--treatment",
        "peers",
        "--control",
        "self",
        "--sync-after",
        "4,7",
        "--out",
        "a",
        "--json",
    ]
    analysed = json.loads(sh(bsync, "analyse", "m/replies.csv", *flags, cwd=tmp_path))
    first, second = (
        found["comparisons"]["peers/self"]["diversity"] for found in (measured, analysed)
    )
    assert first == pytest.approx(second)
    assert (tmp_path / "a" / "report.html").exists()
    assert 'pip install ".[local]"' in sh(bsync, "measure", "local:a/b", cwd=tmp_path, ok=False)
    assert "bsync new" in sh(bsync, "build", cwd=tmp_path, ok=False)

    sh(bsync, "new", "study", cwd=tmp_path)
    assert_builds(bsync, tmp_path / "study")


def test_micromamba(tmp_path):
    clone, env = tmp_path / "clone", tmp_path / "env"
    sh("git", "clone", ROOT, clone, cwd=tmp_path)
    sh("micromamba", "create", "--yes", "--prefix", env, "-f", "environment.yml", cwd=clone)
    assert_builds(env / "bin/bsync", clone)

    runtime = tmp_path / "runtime"
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    settings = CLEAN | {"JUPYTER_RUNTIME_DIR": str(runtime)}
    with subprocess.Popen([env / "bin/jupyter-lab", *options], cwd=clone, env=settings) as lab:
        try:
            for _ in range(120):
                time.sleep(1)
                if list(runtime.glob("jpserver-*-open.html")):
                    break
            server = json.loads(next(runtime.glob("jpserver-*.json")).read_text())
            with urlopen(f"{server['url']}lab?token={server['token']}", timeout=60) as page:
                assert b"JupyterLab" in page.read()
        finally:
            lab.terminate()
