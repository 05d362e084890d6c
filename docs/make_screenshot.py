"""Renew the pictures of the report and the review page, from made-up tickets. Needs Chromium."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import Page

from benchmarks.serving import chromium, running

IMAGES = Path(__file__).parent / "images"
UNFLIP = [sys.executable, "-m", "unflip"]
WIDTH = 1180
N_ANSWERS = 100
# Each team's subjects, and what goes wrong with them.
TICKETS = {
    "account": (
        "password|login code|email address|saved card|delivery address|profile|username|PIN",
        "cannot be changed|was reset by someone else|is not accepted|has disappeared",
    ),
    "billing": (
        "invoice|card payment|refund|delivery charge|gift card|receipt|discount|app subscription",
        "shows the wrong amount|has not arrived|was taken twice|is not accepted|has disappeared",
    ),
    "returns": (
        "return label|exchange|returned parcel|pick-up|warranty claim|repair|replacement",
        "has not arrived|was refused|is still marked as open|is not accepted|was cancelled",
    ),
    "shipping": (
        "parcel|order|delivery|birthday card|tracking number|courier booking|second box",
        "has not arrived|went to the wrong house|is a week late|was cancelled|has disappeared",
    ),
    "website": (
        "basket|app|search page|checkout page|wish list|order history|payment page",
        "does not load|shows an error|is very slow|shows the wrong amount|has disappeared",
    ),
}
OPENINGS = "Hello.|Good morning.|Sorry to write again.|I need help.|This is urgent."
CLOSINGS = (
    "Can you look into it?|I have been waiting since Monday.|What should I do?|Please call me.|"
    "Please refund me.|I ordered through the app.|Thanks in advance."
)
# The rule that labels them: the first of these words decides, and without any a ticket's team.
RULE = {"refund": "billing", "card": "billing", "delivery": "shipping", "parcel": "shipping"}
SLIPS = 0.06


def make_tickets(n_rows=3000):
    rng, rows = np.random.default_rng(0), []
    for truth in rng.choice(list(TICKETS), n_rows):
        parts = OPENINGS, *TICKETS[truth], CLOSINGS
        text = "{} My {} {}. {}".format(*(rng.choice(part.split("|")) for part in parts))
        label = next((team for word, team in RULE.items() if word in text), truth)
        rows.append((text, rng.choice(list(TICKETS)) if rng.random() < SLIPS else label, truth))
    return pd.DataFrame(rows, columns=["message", "team", "truth"])


def review(page: Page, folder: Path) -> bytes:
    """Answer some rows rightly, take a picture of the page, and finish."""
    keys = [str(1 + list(TICKETS).index(team)) for team in make_tickets().truth]
    with running(folder / "tickets-unflip", "--reviewer", "demo") as (_, address):
        page.goto(address)
        page.wait_for_selector("#forecast:has-text('answers')")
        for _ in range(N_ANSWERS):
            page.wait_for_selector("#controls:enabled", state="attached")
            line = int(page.inner_text("#row-name").split()[1])
            page.keyboard.press(keys[line - 2])
            page.wait_for_selector(f"#saved:has-text('row {line}:')")
            page.wait_for_timeout(100)
        page.wait_for_timeout(2000)
        picture = page.screenshot()
        page.click("#finish")
        page.wait_for_selector("text=The results are written", timeout=120_000)
        return picture


def report(page: Page, folder: Path) -> bytes:
    """Take a picture of the report down to the end of its heat map, without the folder's path."""
    file = folder / "tickets-unflip" / "report.html"
    page.set_content(file.read_text("utf-8").replace(f"{folder}/", ""))
    end = page.locator("section.classes").bounding_box()["y"]
    return page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": end}, full_page=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        make_tickets().drop(columns="truth").to_csv(Path(folder, "tickets.csv"), index=False)
        subprocess.run([*UNFLIP, "audit", "tickets.csv", "--label", "team"], cwd=folder, check=True)
        for photograph in review, report:
            size = {"width": WIDTH, "height": 680}
            page = browser.new_page(viewport=size, device_scale_factor=1.5)
            picture = Image.open(io.BytesIO(photograph(page, Path(folder))))
            target = IMAGES / f"{photograph.__name__}.png"
            picture.convert("RGB").quantize(256).save(target, optimize=True)
            print(f"Wrote {target}: {target.stat().st_size // 1000} kB")
