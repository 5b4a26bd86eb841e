"""A daemon's web server as its clients see it: plain requests, Prometheus and a browser."""

import http.client
import json
import os
import re
import shutil
import socket
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Iterator, NamedTuple

PEERS = Path(__file__).resolve().parents[2] / "build/peers/usr/bin"
LABEL = re.compile(r'(\w+)="((?:[^"\\\n]|\\[\\"n])*)"')
SAMPLE = re.compile(rf"(\w+)(?:\{{((?:{LABEL.pattern},?)+)\}})? (?P<value>[-+.\de]+)")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def parse_sample(line: str) -> Sample:
    found = SAMPLE.fullmatch(line)
    if not found:
        raise ValueError(f"not a sample: {line!r}")
    labels = {name: json.loads(f'"{text}"') for name, text in LABEL.findall(found[2] or "")}
    return Sample(found[1], labels, float(found["value"]))


class Site:
    """On loopback, by default at a port that was free."""

    def __init__(self, port: int = 0) -> None:
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}/"

    def request(self, path: str, method: str = "GET") -> tuple[http.client.HTTPResponse, bytes]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path)
            response = connection.getresponse()
            return response, response.read()

    def is_up(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def text(self, path: str) -> str:
        """Fails on anything but valid UTF-8."""
        response, body = self.request(path)
        if response.status != 200:
            raise RuntimeError(f"{path}: {response.status} {body!r}")
        return body.decode()

    def json(self, path: str) -> Any:
        return json.loads(self.text(path))

    def samples(self, name: str) -> list[Sample]:
        every = (parse_sample(line) for line in self.text("/metrics").split("\n")[:-1]
                 if not line.startswith("#"))
        return [sample for sample in every if sample.name == name]

    def stall(self, request: bytes) -> socket.socket:
        """A client that sends this much and then neither sends nor reads."""
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", self.port))
        client.sendall(request)
        return client


@contextmanager
def browser(width: int = 1440, height: int = 860) -> Iterator[Any]:
    """Headless Chromium under Selenium, with a new profile, and no name that it can look up."""
    # Only the heavy tests have Selenium installed.
    webdriver = import_module("selenium.webdriver")
    service = import_module("selenium.webdriver.chrome.service").Service
    with TemporaryDirectory() as profile:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ("headless disable-gpu disable-quic no-first-run disable-background-networking "
                     "disable-component-update disable-sync no-proxy-server").split():
            options.add_argument(f"--{flag}")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        options.add_argument(f"--user-data-dir={profile}")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        with webdriver.Chrome(service=service(shutil.which("chromedriver")),
                              options=options) as driver:
            driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
                "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
            yield driver
