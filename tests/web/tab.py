"""A browser tab on the web page, worked as a person would."""

import re
import subprocess

from playwright.sync_api import expect

from tests.service.harness import PATIENCE, environment, eventually

DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector("#drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) => {
    throw new Error(`${event.violatedDirective} blocked ${event.blockedURI}`);
})"""


class Tab:
    def __init__(self, browser, origin, path="/", width=1400):
        self.origin, self.urls, self.errors, self.agrees = origin, [], [], True
        self.context = browser.new_context(
            viewport={"width": width, "height": 900}, permissions=["clipboard-read", "clipboard-write"]
        )
        self.context.set_default_timeout(1000 * PATIENCE)
        self.context.add_init_script(REPORT_VIOLATIONS)
        self.context.on("request", lambda request: self.urls.append(request.url))
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", lambda dialog: dialog.accept() if self.agrees else dialog.dismiss())
        self.page.goto(origin + path)
        self.result = self.page.get_by_role("region", name="Result")
        self.fits = self.page.get_by_role("region", name="Your fits").get_by_role("listitem")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()
        assert not self.errors
        assert not [url for url in self.urls if not url.removeprefix("blob:").startswith((f"{self.origin}/", "data:"))]

    def wait_until_ready(self):
        expect(self.page.locator("#request")).not_to_have_attribute("inert", "")

    def field(self, label):
        self.wait_until_ready()
        return self.page.get_by_label(label, exact=True).filter(visible=True)

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def unfold(self, label):
        self.page.locator("summary", has_text=label).filter(visible=True).click()

    def sign_in(self, key):
        self.page.get_by_label("Key", exact=True).fill(key)
        self.press("Use this key")
        self.wait_until_ready()
        return self

    def choose(self, example):
        self.field("Example").select_option(label=example)

    def write(self, program, values=""):
        self.field("Program").fill(program)
        self.field("Values").fill(values)

    def drop(self, name, text):
        self.wait_until_ready()
        self.page.evaluate(DROP, [name, text])

    def fit(self):
        """The verdict, or the refusal."""
        self.press("Fit")
        return self.verdict()

    def verdict(self):
        return self.result.locator("> .banner").inner_text()

    def fit_id(self):
        return re.search(r"fit=(\w+)", self.page.evaluate("location.search"))[1]

    def row(self, table, name):
        """The cells of a row, by their headings."""
        region = self.page.get_by_role("region", name=table, exact=True)
        row = region.get_by_role("row").filter(has=self.page.get_by_role("rowheader", name=name, exact=True))
        row.wait_for()
        return dict(
            zip(region.locator("thead th").all_inner_texts(), row.locator("> *").all_inner_texts(), strict=True)
        )

    def plot(self, name):
        """Waits until the browser has drawn this image."""
        image = self.result.get_by_role("img", name=name, exact=True)
        eventually(lambda: image.evaluate("image => image.naturalWidth") > 100)
        return image

    def download(self, label):
        with self.page.expect_download() as download:
            self.press(label)
        return download.value

    def copy_curl(self):
        self.press("Copy as curl")
        expect(self.page.get_by_role("dialog")).to_contain_text("Copied")
        self.press("Close")
        return self.page.evaluate("navigator.clipboard.readText()")

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def run_in_shell(command, folder, **variables):
    variables = environment() | {"no_proxy": "*"} | variables
    return subprocess.run(["sh"], input=command, cwd=folder, env=variables, capture_output=True, text=True, check=True)
