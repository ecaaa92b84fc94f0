"""Decides what a field says, and whether to trust it.

Rules choose among readings but never raise a confidence: that is always the chance from the ink alone. Otherwise a
student who is not on the list would come out as a sure reading of the nearest one who is.
"""

from inkdigit.reading.recognition.decoding import best_readings
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.notation import spelt
from inkdigit.reading.results import Alternative, Result, Status
from inkdigit.reading.rules import Rules

ALTERNATIVES = 3
# Writers break rules too. A valid reading replaces an invalid one only if it is at least this share as probable.
STEERING_ODDS = 0.02
CLEARLY_WRITTEN = 0.9  # a reading with this chance is never replaced
PLAIN_DOUBT = "it may be misread"


def judge(evidence: Evidence, rules: Rules | None, max_error: float) -> Result:
    """Return the result for one field. It is `ok` or `blank` only if its chance of error is at most `max_error`."""
    written = _spelt_for(rules, evidence.text)
    if evidence.chance(written) >= 1 - max_error and not _objection(written, rules):
        return _result(evidence, written, "ok" if written else "blank")

    ranked = [written]
    for other in best_readings(evidence, rules, ALTERNATIVES + 1):
        if not any(evidence.same_reading(other, known) for known in ranked):
            ranked.append(other)
    ranked.sort(key=evidence.probability, reverse=True)
    chosen = written = ranked[0]
    objection = _objection(written, rules)
    reason = objection or evidence.doubt or (PLAIN_DOUBT if written else "it may be empty, or too faint to read")
    if rules and objection and evidence.chance(written) < CLEARLY_WRITTEN:
        valid = next((other for other in ranked if other and not _objection(other, rules)), None)
        if valid and evidence.probability(valid) >= STEERING_ODDS * evidence.probability(written):
            chosen, reason = valid, f"chosen by the rules: it looks more like {spelt(written).text}, but {objection}"
    return _result(evidence, chosen, "unsure", reason, ranked)


def _spelt_for(rules: Rules | None, text: str) -> str:
    """Return `text` with the decimal mark that the rules ask for, where either stands for the same value."""
    if rules and ("." in text or "," in text):
        for twin in (text, text.replace(",", "."), text.replace(".", ",")):
            if Evidence.same_reading(text, twin) and not rules.objection(twin):
                return twin
    return text


def _objection(symbols: str, rules: Rules | None) -> str:
    text, _, objection = spelt(symbols)
    broken = rules.objection(text) if rules and text and not objection else ""
    return objection or (broken and f"{text} {broken}")


def _result(
    evidence: Evidence, chosen: str, status: Status, reason: str = "", ranked: list[str] | None = None
) -> Result:
    text, places, _ = spelt(chosen)
    chance, each = evidence.chance(chosen), evidence.character_chances(chosen)
    others: dict[str, float] = {}
    if text[1:].endswith("-"):  # more often than not, such a dash only closes an amount
        chance = others[text[:-1]] = chance / 2
    for other in ranked or ():
        if (shown := spelt(other).text) != text:
            others.setdefault(shown, evidence.chance(other))
    return Result(
        text=text,
        confidence=chance,
        status=status,
        reason=reason,
        writing=evidence.writing if text else "",
        character_confidences=tuple(each[place] for place in places if place < len(each)),
        alternatives=tuple(Alternative(*other) for other in others.items())[:ALTERNATIVES],
    )
