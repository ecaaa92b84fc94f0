import shutil
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from inkdigit.review.server import create_app
from inkdigit.review.workspace import Workspace
from review import pile

QUIET_CHROMIUM = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    "--no-first-run",
]


@pytest.fixture(scope="package")
def pristine_pile(tmp_path_factory):
    return pile.write_pile(tmp_path_factory.mktemp("pile")).parent


@pytest.fixture
def results(pristine_pile, tmp_path):
    """The path of the results of a pile that the test may change."""
    return shutil.copytree(pristine_pile, tmp_path / "job") / "results.csv"


@pytest.fixture
def ruled(results):
    """The same results, read with a template that has rules, a sum and a class list."""
    return pile.add_template(results)


@pytest.fixture
def logbook(tmp_path):
    """The path of the results of a ruled table, in which the reader has made every kind of mistake."""
    return pile.write_logbook(tmp_path / "logbook")


@pytest.fixture
def start_command():
    """Start `inkdigit review` for real, and return the process and its address."""
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "inkdigit", "review", "--no-browser", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return processes[-1], processes[-1].stdout.readline().strip()

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Serve the page from this process, which is quicker to start, and return its address."""
    servers, workspaces = [], []
    monkeypatch.chdir(tmp_path)

    def start(subject=None, **options):
        workspaces.append(Workspace(subject, **options))
        if workspaces[-1].pile:
            workspaces[-1].pile.read()
        servers.append(make_server("127.0.0.1", 0, create_app(workspaces[-1], "key"), threaded=True))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,)).start()
        return f"http://127.0.0.1:{servers[-1].port}/key/"

    yield start
    for server, workspace in zip(servers, workspaces, strict=True):
        server.shutdown()
        workspace.close()


@pytest.fixture(scope="package")
def context():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        yield browser.new_context(viewport={"width": 1280, "height": 760})


@pytest.fixture
def page(context, serve):
    """A tab, which fails its test if a script throws or fetches from outside. It closes before the servers do."""
    tab = context.new_page()
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    tab.on("request", lambda request: "http://127.0.0.1:" in request.url or faults.append(request.url))
    yield tab
    for opened in context.pages:
        opened.close()
    assert not faults
