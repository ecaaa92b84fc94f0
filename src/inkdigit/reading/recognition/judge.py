"""Decides what a field says, and whether to trust it.

Rules choose among readings but never raise a confidence: that is always the chance from the ink alone. Otherwise a
student who is not on the list would come out as a sure reading of the nearest one who is.
"""

from inkdigit.reading.recognition.decoding import best_readings
from inkdigit.reading.recognition.evidence import NOT_A_DIGIT, Evidence
from inkdigit.reading.results import Alternative, Result, Status
from inkdigit.reading.rules import Rules

ALTERNATIVES = 3
# Writers break rules too. A valid reading replaces an invalid one only if it is at least this share as probable.
STEERING_ODDS = 0.02
CLEARLY_WRITTEN = 0.9  # a reading with this chance is never replaced
PLAIN_DOUBT = "it may be misread"
_MARKS = ".,-/:"


def judge(evidence: Evidence, rules: Rules | None, max_error: float) -> Result:
    """Return the result for one field. It is `ok` or `blank` only if its chance of error is at most `max_error`."""
    written = _spelt_for(rules, evidence.text)
    chance = evidence.chance(written)
    if chance >= 1 - max_error and not _objection(written, rules):
        return _result(evidence, written, chance, "ok" if written else "blank")

    ranked = [written]
    for other in best_readings(evidence, rules, ALTERNATIVES + 1):
        if not any(evidence.same_reading(other, known) for known in ranked):
            ranked.append(other)
    ranked.sort(key=evidence.probability, reverse=True)
    text = written = ranked[0]
    objection = _objection(written, rules)
    reason = objection or (PLAIN_DOUBT if written else "it may be empty, or too faint to read")
    if rules and objection and evidence.chance(written) < CLEARLY_WRITTEN:
        valid = next((other for other in ranked if other and not _objection(other, rules)), None)
        if valid and evidence.probability(valid) >= STEERING_ODDS * evidence.probability(written):
            text, reason = valid, f"chosen by the rules: it looks more like {written}, but {objection}"
    others = [Alternative(other, evidence.chance(other)) for other in ranked if other != text]
    return _result(evidence, text, evidence.chance(text), "unsure", reason, tuple(others[:ALTERNATIVES]))


def _spelt_for(rules: Rules | None, text: str) -> str:
    """Return `text` with the decimal mark that the rules ask for, where either stands for the same value."""
    if rules and ("." in text or "," in text):
        for twin in (text, text.replace(",", "."), text.replace(".", ",")):
            if Evidence.same_reading(text, twin) and not rules.objection(twin):
                return twin
    return text


def _objection(text: str, rules: Rules | None) -> str:
    if not text:
        return ""
    if NOT_A_DIGIT in text:
        return "some of the ink is not a digit"
    if not text.strip(_MARKS):
        return "there is a mark and no digit"
    broken = rules.objection(text) if rules else ""
    return broken and f"{text} {broken}"


def _result(
    evidence: Evidence,
    text: str,
    chance: float,
    status: Status,
    reason: str = "",
    alternatives: tuple[Alternative, ...] = (),
) -> Result:
    return Result(
        text=text,
        confidence=chance,
        status=status,
        reason=reason,
        character_confidences=tuple(evidence.character_chances(text)),
        alternatives=alternatives,
    )
