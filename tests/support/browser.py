"""Opening a page in headless Chromium, and reading one without it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --enable-logging=stderr --dump-dom"
)


def visit(page):
    """The DOM, the console's messages, and the addresses that the page asked for."""
    names = (os.environ.get("PG_ANON_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    browser = next(filter(None, map(shutil.which, names)), None)
    if not browser:
        pytest.skip("needs Chromium on PATH, or its path in PG_ANON_CHROMIUM")
    net_log = page.with_suffix(".net.json")
    command = [browser, *FLAGS.split(), f"--user-data-dir={page.with_suffix('.profile')}", f"--log-net-log={net_log}"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0), page.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    requests = [event.get("params", {}) for event in json.loads(net_log.read_text())["events"]]
    # The browser's own requests have no origin; a file's have the origin "null".
    asked = [each["url"] for each in requests if each.get("initiator", "not an origin") != "not an origin"]
    return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line], asked


def text_of(page):
    body = page.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())
