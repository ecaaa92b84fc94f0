"""Fills a sheet with blocks, one under another: notes, sums, print, form fields, tables and ornaments."""

import string

import numpy as np

from inkdigit.reader_training.generator import rulings, texts
from inkdigit.reader_training.generator.ornaments import add_binding, add_ghosts, add_ornaments
from inkdigit.reader_training.generator.sheet import DrawnSheet, Piece
from inkdigit.reader_training.generator.strokes import OUTLINE, bounds, merge, moved, path, rectangle
from inkdigit.reader_training.generator.tables import add_table


def compose(sheet: DrawnSheet) -> None:
    """Fill the sheet as a notebook, a form, a table, squared paper or a page with next to nothing on it."""
    rng = sheet.rng
    blocks = (_notes, _sums, _heading, _paragraph, _form_line, add_table, add_ornaments, _space)
    styles = {
        "notebook": (8, 4.5, 0, 0, 0, 1.2, 0.2, 1),
        "form": (0.7, 0, 1.6, 1.6, 9, 1, 2, 0.3),
        "table": (0.5, 0.3, 0.7, 0.5, 1, 7, 0.5, 0.2),
        "sparse": (0.5, 0.3, 1, 1, 0.5, 0, 2, 6),
    }
    style = rng.choices((*styles, "squared"), (21, 27, 44, 4, 4))[0]
    if style == "squared":
        _digit_a_square(sheet)
        return
    if rng.random() < (0.5 if style == "notebook" else 0.06):
        whole = (0, 0, sheet.width, sheet.height)
        lines = rulings.ruled_paper(rng, whole, rng.uniform(0.5, 2.2), squared=rng.random() < 0.5)
        sheet.layers["paper lines"].append(lines)
    if rng.random() < 0.15:
        add_binding(sheet, rng.choice((0.03, 0.97)) * sheet.width)
    if rng.random() < 0.35:
        add_ghosts(sheet)
    y = rng.uniform(-0.03, 0.12) * sheet.height
    while y < sheet.height - 1:
        sheet.pen = "second pen" if rng.random() < 0.2 else "pen"
        y = rng.choices(blocks, styles[style])[0](sheet, y) + rng.uniform(0.3, 1.4)


def _notes(sheet: DrawnSheet, y: float) -> float:
    """Lines of numbers, of prose with numbers in it, or of lone digits."""
    rng = sheet.rng
    word_share, longest = rng.choice((0, 0, 0.3, 0.6, 0.6, 0.9)), rng.choice((1, 1, 2, 4, 0, 0, 0))
    apart = 0.7 + 1.3 * sheet.hand.gap + rng.choice((0, 0.3, 1, 3)) * rng.random() + 0.5 * (longest == 1)
    leading, size = rng.uniform(1.45, 3.2), rng.lognormvariate(0, 0.12)
    margin, is_list = rng.uniform(0.02, 0.3) * sheet.width, word_share and rng.random() < 0.2
    for line in range(1, rng.randint(2, 8)):
        x, stop, slope = margin + rng.uniform(0, 0.6), sheet.width * rng.uniform(0.4, 1.1), rng.gauss(0, 0.012)
        last = ""
        while x < stop:
            if is_list and not last:
                piece = sheet.number(texts.Text(f"{line}{rng.choice(('.', ')', ''))}", str(line)))._replace(label=None)
            elif last != "word" and rng.random() < word_share:
                piece = sheet.words((stop - x) / size, most=5)
            elif last == "word" and rng.random() < word_share - 0.3:
                break
            else:
                piece = sheet.number(texts.plain(texts.digits(rng, rng.randint(1, longest))) if longest else None)
            if last:
                x += size * (apart * rng.uniform(1, 1.4) if last == piece.kind else rng.triangular(0.15, 1.5, 0.45))
            start, top = x, y + slope * (x - margin) + rng.gauss(0, 0.07)
            x, last = sheet.put(piece, x, top, size), piece.kind
            if rng.random() < 0.04:
                sheet.layers[sheet.pen].append(path([(start - 0.2, top + 1.3 * size), (x + 0.3, top + 1.25 * size)]))
        y += leading * size
    return y - (leading - 1.3) * size


def _sums(sheet: DrawnSheet, y: float) -> float:
    """Arithmetic, whose signs and brackets part the numbers and belong to none."""
    rng = sheet.rng
    pad, leading = rng.choice((0.12, 0.25, 0.5, 0.9)), rng.uniform(1.7, 3)

    are_named = rng.random() < 0.45

    def sign(symbol: str, x: float) -> float:
        ink = sheet.hand.write(symbol)
        left, _, right, _ = bounds(ink)
        room = max(pad, 0.5 if symbol in "-/" else 0) * rng.uniform(
            0.8, 1.3
        )  # nearer, a dash would be the number's own
        if symbol in "-/":
            sheet.put(Piece(ink, "mark"), x + room, y)
        else:
            sheet.layers[sheet.pen].append(moved(ink, x + room - left, y))
        return x + right - left + 2 * room

    for _ in range(rng.randint(1, 4)):
        x = rng.uniform(0.03, 0.3) * sheet.width
        while are_named and x < 0.8 * sheet.width:  # quantities, each with its name and its unit
            name = (
                sheet.words(5, most=2)
                if rng.random() < 0.5
                else Piece(sheet.hand.write(texts.grade(rng).written), "word")
            )
            x = sheet.put(sheet.number(), sign(rng.choice("===:"), sheet.put(name, x, y)), y)
            if rng.random() < 0.5:
                x = sheet.put(
                    Piece(sheet.hand.write(texts.word(rng).written[:3]), "word"), x + rng.uniform(0.25, 0.7), y
                )
            x += rng.uniform(1, 6)
        for remaining in reversed(range(0 if are_named else rng.randint(2, 5))):
            text = texts.plain(texts.digits(rng, rng.choice((1, 1, 2, 2, 3)))) if rng.random() < 0.85 else None
            x = sheet.put(sheet.number(text), x, y + rng.gauss(0, 0.06))
            for symbol in rng.choice((*"****+++--==/", "-(", ")*", "*(", ")=")) if remaining else "":
                x = sign(symbol, x)
        y += leading
    return y - leading + 1.3


def _heading(sheet: DrawnSheet, y: float) -> float:
    rng = sheet.rng
    size, x = sheet.print_size * rng.uniform(1.1, 3.5), rng.uniform(0.02, 0.3) * sheet.width
    body_type, sheet.type = sheet.type, sheet.display_type
    layer = rng.choices(("print", "reversed", "stamps"), (70, 18, 12))[0]
    while x < 0.7 * sheet.width:
        if rng.random() < 0.25:  # a serial number
            piece = sheet.number(texts.plain(texts.digits(rng, rng.randint(1, 6))), printed=True)
        else:
            piece = Piece(sheet.type.write(" ".join(texts.word(rng).written for _ in range(2))), "word", True)
        start, x = x, sheet.put(piece, x, y + 0.3 * size, size, layer) + size * rng.uniform(1, 5)
        if layer == "reversed":
            sheet.layers["fills"].append(rectangle(start - 0.5 * size, y, x, y + 1.7 * size, OUTLINE))
    sheet.type = body_type
    return y + 1.6 * size


def _paragraph(sheet: DrawnSheet, y: float) -> float:
    rng, size = sheet.rng, sheet.print_size
    number_share = rng.choice((0.1, 0.3, 0.7))
    for _ in range(rng.randint(1, 4)):
        x, stop = 0.04 * sheet.width, sheet.width * rng.uniform(0.3, 1)
        while x < stop:
            x = sheet.put(sheet.words((stop - x) / size, printed=True, most=9), x, y, size) + 0.55 * size
            if rng.random() < number_share:
                x = sheet.put(sheet.number(printed=True), x, y, size) + 0.55 * size
            else:
                x += size * rng.uniform(1.5, 6)
        y += 1.75 * size
    return y


def _form_line(sheet: DrawnSheet, y: float) -> float:
    """Printed labels, each with a line, a box or a comb to fill in."""
    rng, size = sheet.rng, sheet.print_size
    x, above, style = rng.uniform(0.02, 0.15) * sheet.width, rng.random() < 0.25, rng.random()
    y += 1.4 * size * above + 0.4
    while x < 0.8 * sheet.width:
        label = sheet.words(12, printed=True, most=3)
        if above:
            sheet.put(label, x + 0.3, y - 0.7 - size, size)
        elif rng.random() < 0.88:
            x = sheet.put(label, x, y + 1 - size, size) + rng.triangular(0, 1.2, 0.2)
        x = (_comb(sheet, x, y) if style < 0.45 else _blank(sheet, x, y, boxed=style < 0.63)) + rng.uniform(1, 4)
    if rng.random() < 0.2:
        sheet.rule(path([(0, y + 1.8), (sheet.width, y + 1.8)]))
    return y + 1.4


def _comb(sheet: DrawnSheet, x: float, y: float) -> float:
    rng = sheet.rng
    count = rng.choice((2, 3, 3, 4, 6, 8, 8, 10, 12, 16))
    length = rng.randint(0, count) if rng.random() < 0.45 else count
    cells = rng.choice((str.ljust, str.rjust))(texts.digits(rng, length), count, rng.choice("x•   "))
    if length == 10 and rng.random() < 0.4:
        cells = f"{cells[:2]}-{cells[3:5]}-{cells[6:]}"
    if count > 3 and rng.random() < 0.3:  # block letters
        cells = "".join(["M", *rng.choices(string.ascii_uppercase + "AEIORST", k=length)])[:count].ljust(count)
        cells = rng.choice("ABDEHKMNPRW") + cells[1:]
    value, fillers, boxes, _ = rulings.comb(rng, sheet.hand, cells)
    sheet.layers[rng.choice(("rules", "fine rules"))].append(moved(boxes, x, y))
    sheet.put_written(moved(value, x, y), moved(fillers, x, y), cells)
    _, top, width, bottom = bounds(boxes)
    if rng.random() < 0.25:  # a small letter says what goes in each box
        size = min(0.6, sheet.print_size)
        hints = [
            moved(sheet.type.glyph(rng.choice("DMY#")), (place + 0.35) * width / count, 0, size, size)
            for place in range(count)
        ]
        sheet.put(
            Piece(merge(hints), "word", True),
            x + 0.35 * width / count,
            y + rng.choice((bottom + 0.15, top - size - 0.15)),
        )
    return x + width


def _blank(sheet: DrawnSheet, x: float, y: float, *, boxed: bool) -> float:
    rng, end = sheet.rng, x + 2
    if rng.random() < 0.88:
        number = texts.date(rng) if rng.random() < 0.2 else None
        piece = sheet.words(14) if rng.random() < 0.35 else sheet.number(number)
        end = sheet.put(piece, x + rng.uniform(0.05, 1.5), y + rng.gauss(0, 0.12))
    end += rng.uniform(0.1, 4)
    if boxed:
        sheet.rule(rectangle(x, y - rng.uniform(0.1, 0.7), end, y + rng.uniform(1.1, 1.6)))
    else:
        sheet.layers["rules"].append(rulings.writing_line(rng, x, end, y + rng.triangular(0.6, 1.25, 1)))
    return end


def _digit_a_square(sheet: DrawnSheet) -> None:
    """Squared paper, where an empty square parts two numbers."""
    rng = sheet.rng
    pitch = rng.uniform(1.05, 1.9)
    xs, ys = (np.arange(0, side, pitch).tolist() for side in (sheet.width, sheet.height))
    sheet.layers[rng.choice(("paper lines", "paper lines", "fine rules"))] += [
        rulings.lines([(0, y) for y in ys], sheet.width, 0),
        rulings.lines([(x, 0) for x in xs], 0, sheet.height),
    ]
    longest, apart = rng.randint(2, 6), rng.randint(1, 4)
    for y in ys[rng.randrange(3) :: rng.choice((1, 2, 2, 3))]:
        for x in xs[1 :: longest + apart]:
            symbols = texts.digits(rng, longest - (rng.random() < 0.3))
            if rng.random() < 0.9:
                sheet.put_spaced(symbols, x, y + (pitch - 1) / 2, pitch)


def _space(sheet: DrawnSheet, y: float) -> float:
    return y + sheet.rng.uniform(0.05, 0.3) * sheet.height
