"""What a user does in the browser, and what ends up on disk."""

from base64 import b64encode

from inkdigit.review.job import Job

DROP = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes, size] of files) {
        const file = new File([Uint8Array.from(atob(bytes), (byte) => byte.charCodeAt(0))], name);
        if (size) Object.defineProperty(file, "size", {value: size});
        dataTransfer.items.add(file);
    }
    dispatchEvent(new DragEvent("drop", {dataTransfer}));
}"""


def press(page, *keys):
    """Wait until the last value is saved, look at the crop, and press the keys."""
    page.locator(".badge.saving").first.wait_for(state="detached")
    page.locator("#crop img").wait_for()
    for key in keys:
        page.keyboard.press(key)


def stroke(page, first, *rest):
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)
    page.mouse.up()


def on_screen(page, holder, *points):
    """Return where points of the picture in `holder` are on the screen."""
    script = """(image, points) => points.map(([x, y]) => new DOMPoint(x, y).matrixTransform(image.getScreenCTM()))
        .map(({x, y}) => [x, y])"""
    return page.locator(f"{holder} image").evaluate(script, [list(point) for point in points])


def choose(page, button, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(path)


def drop(page, *paths, size=0):
    page.evaluate(DROP, [[path.name, b64encode(path.read_bytes()).decode(), size] for path in paths])


def drop_from_disk(page, *paths):
    """Drop as the system does, which is the only way to drop a folder."""
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 400, "data": data})


def download(page, button, rows=None):
    page.locator("#open-export").click()
    if rows:
        page.locator("#export-rows").select_option(rows)
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return started.value


def stored(results):
    job = Job(results)
    return {position: found.text for position in range(len(job.results)) if (found := job.correction(position))}
