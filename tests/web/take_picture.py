"""Retakes the README's picture from the demo. It needs Chromium and pngquant, and looks best with the font Inter.

python -m tests.web.take_picture
"""

import subprocess

from routed_extproc.demo.stack import running_stack
from routed_extproc.demo.workday import fill
from tests.support.browser import chromium, tab
from tests.support.manual import ROOT
from tests.support.service import eventually

PICTURE = ROOT / "docs" / "images" / "trace.png"
WIDTH = 1160


def main():
    options = {"viewport": {"width": WIDTH, "height": 1200}, "device_scale_factor": 2}
    with running_stack() as stack, chromium() as browser, tab(browser, stack.api_url, **options) as page:
        page.goto(fill(stack))
        with page.expect_navigation():
            page.get_by_role("link", name="coordinator · plan").click()
        eventually(lambda: page.reload() and "outcome unknown" not in page.inner_text("main"))
        # The card of the record's ids would be cut through.
        page.locator("aside .card", has_text="Snapshot").evaluate("card => card.hidden = true")
        stages = page.get_by_label("The six stages").bounding_box()
        height = stages["y"] + stages["height"] + 20
        shot = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": height})
    subprocess.run(["pngquant", "--force", "--nofs", "--output", PICTURE, "48", "-"], input=shot, check=True)


if __name__ == "__main__":
    main()
