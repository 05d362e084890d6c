"""Renew the pictures of the report and the review page, from `unflip demo`. Needs Chromium."""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from PIL import Image
from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parent / "images"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
UNFLIP = [sys.executable, "-m", "unflip"]
WIDTH = 1180
N_ANSWERS = 100


def review(page: Page, demo: Path) -> bytes:
    """Answer some rows rightly, take a picture of the page, and finish."""
    truth = pd.read_csv(demo / "digits.csv")["true_digit"]
    command = [*UNFLIP, "review", demo / "results", "--no-browser", "--reviewer", "demo"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
            page.wait_for_selector("#measured")
            for _ in range(N_ANSWERS):
                page.wait_for_selector("#controls:enabled", state="attached")
                line = int(page.inner_text("#row-name").split()[1])
                page.keyboard.press(str(truth[line - 2]))
                page.wait_for_selector(f"#saved:has-text('row {line}:')")
                page.wait_for_timeout(200)
            page.wait_for_timeout(2000)
            picture = page.screenshot(full_page=True)
            page.click("#finish")
            page.wait_for_selector("text=The results are written", timeout=120_000)
            return picture
        finally:
            server.kill()


def report(page: Page, demo: Path) -> bytes:
    """Take a picture of the report down to the end of its heat map, without the folder's path."""
    file = demo / "results" / "report.html"
    page.set_content(file.read_text("utf-8").replace(f"{demo.parent}/", ""))
    end = page.locator("section.classes").bounding_box()["y"]
    return page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": end}, full_page=True)


if __name__ == "__main__":
    chromium = shutil.which("chromium") or sys.exit("There is no chromium on PATH.")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        subprocess.run([*UNFLIP, "demo"], cwd=folder, check=True)
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        for photograph in review, report:
            size = {"width": WIDTH, "height": 740}
            page = browser.new_page(viewport=size, device_scale_factor=1.5)
            picture = Image.open(io.BytesIO(photograph(page, Path(folder, "unflip-demo"))))
            target = IMAGES / f"{photograph.__name__}.png"
            picture.convert("RGB").quantize(256).save(target, optimize=True)
            print(f"Wrote {target}: {target.stat().st_size // 1000} kB")
