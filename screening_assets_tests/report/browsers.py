"""Chromium and Firefox behind one small interface. Playwright cannot drive a distribution's Firefox, so that one is
driven over WebDriver BiDi."""

import base64
import json
import subprocess
from contextlib import contextmanager

from screening_assets_tests.studies import wait_until

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.connectivity-service.enabled": False,
    "network.captive-portal-service.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "browser.download.viewableInternally.enabledTypes": "",
}


class Tab:
    """`troubles` collects what the page logs, its errors, and its requests for anything but itself."""

    def __init__(self, downloads):
        self.troubles, self.downloads = [], downloads

    def note_request(self, url):
        if not url.startswith(("data:", "blob:", "about:")) and not url.partition("#")[0].endswith(".html"):
            self.troubles.append(url)

    def open(self, report, address="", *, width=1280):
        self.go("about:blank", width)
        self.go(f"{report.as_uri()}#{address}", width)
        return self.wait_for(address)

    def wait_for(self, address):
        wait_until(lambda: self.run("document.body.dataset.shown ?? null") == address, pause=0.05)
        return self

    def texts(self, selector):
        visible = f"[...document.querySelectorAll({json.dumps(selector)})].filter(each => each.checkVisibility())"
        return self.run(f"{visible}.map(each => each.innerText ?? each.textContent)")

    def click(self, selector, text=""):
        """Press the mouse on the first match that holds `text`."""
        x, y = self.run(f"""(() => {{
            const all = [...document.querySelectorAll({json.dumps(selector)})];
            const one = all.find(each => each.checkVisibility() && each.textContent.includes({json.dumps(text)}));
            one.scrollIntoView({{block: "center"}});
            const box = one.getClientRects()[0];
            return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);
        }})()""")
        self.press(x, y)

    def fill(self, selector, value):
        self.run(f"""(() => {{
            const field = document.querySelector({json.dumps(selector)});
            field.value = {json.dumps(value)};
            for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind, {{bubbles: true}}));
            return null;
        }})()""")


class ChromiumTab(Tab):
    def __init__(self, page, downloads):
        super().__init__(downloads)
        self.page = page
        page.set_default_timeout(240_000)
        page.on("console", lambda message: self.troubles.append(message.text))
        page.on("pageerror", lambda error: self.troubles.append(str(error)))
        page.on("request", lambda request: self.note_request(request.url))

    def go(self, url, width):
        self.page.set_viewport_size({"width": width, "height": 900})
        self.page.goto(url)

    def run(self, expression):
        return self.page.evaluate(expression)

    def press(self, x, y):
        self.page.mouse.click(x, y)

    def save(self, kind):
        with self.page.expect_download() as download:
            self.click("figure button", kind.upper())
        return download.value.path().read_text("utf-8-sig")

    def pdf(self):
        return self.page.pdf(format="A4")


class FirefoxTab(Tab):
    def __init__(self, socket, downloads):
        super().__init__(downloads)
        self.socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]
        self.send("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"], contexts=[self.context])

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self.socket.recv(timeout=240)))["type"] == "event":
            if request := message["params"].get("request"):
                self.note_request(request["url"])
            else:
                self.troubles.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def go(self, url, width):
        self.send("browsingContext.setViewport", context=self.context, viewport={"width": width, "height": 900})
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def run(self, expression):
        script = f"Promise.resolve({expression}).then(value => JSON.stringify(value ?? null))"
        done = self.send("script.evaluate", expression=script, target={"context": self.context}, awaitPromise=True)
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])

    def press(self, x, y):
        steps = [
            {"type": "pointerMove", "x": x, "y": y},
            *({"type": f"pointer{way}", "button": 0} for way in ("Down", "Up")),
        ]
        self.send(
            "input.performActions", context=self.context, actions=[{"type": "pointer", "id": "mouse", "actions": steps}]
        )

    def save(self, kind):
        self.click("figure button", kind.upper())
        (path,) = wait_until(lambda: [path for path in self.downloads.glob(f"*.{kind}") if path.stat().st_size])
        text = path.read_text("utf-8-sig")
        path.unlink()
        return text

    def pdf(self):
        printed = self.send("browsingContext.print", context=self.context, page={"width": 21, "height": 29.7})
        return base64.b64decode(printed["data"])


@contextmanager
def chromium(program, folder):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver, driver.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS) as browser:
        yield ChromiumTab(browser.new_page(), folder)


@contextmanager
def firefox(program, folder):
    from websockets.sync.client import connect

    profile, downloads = folder / "profile", folder / "downloads"
    profile.mkdir()
    downloads.mkdir()
    preferences = FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)}
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in preferences.items())
    )
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            announced = profile / "WebDriverBiDiServer.json"
            server = json.loads(wait_until(lambda: announced.exists() and announced.read_text()))
            address = f"ws://{server['ws_host']}:{server['ws_port']}/session"
            with connect(address, max_size=None, proxy=None, open_timeout=120, ping_interval=None) as socket:
                yield FirefoxTab(socket, downloads)
        finally:
            # Firefox may never finish an orderly shutdown, and its profile is thrown away.
            process.kill()
