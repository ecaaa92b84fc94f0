"""Adding reasons for doubt to a result, and taking back those that no longer hold."""

import re
from dataclasses import replace

from inkdigit.reading.recognition.judge import ALTERNATIVES, CLEARLY_WRITTEN, STEERING_ODDS
from inkdigit.reading.results import Alternative, Result
from inkdigit.reading.rules import Rules

_BETWEEN = " | "


def doubted(result: Result, reason: str) -> Result:
    """Return `result` as unsure for one more reason. A failed result stays as it is."""
    if result.status == "failed" or not reason or reason in result.reason:
        return result
    return replace(result, status="unsure", reason=_BETWEEN.join(filter(None, (reason, result.reason))))


def cleared(result: Result, stale: re.Pattern[str]) -> Result:
    """Return `result` without the reasons that match `stale`. If it had no others, it is no longer unsure."""
    if result.status != "unsure" or not result.reason:
        return result
    kept = [reason for reason in result.reason.split(_BETWEEN) if not stale.fullmatch(reason)]
    return replace(result, reason=_BETWEEN.join(kept), status="unsure" if kept else "ok" if result.text else "blank")


def other_readings(result: Result, rules: Rules) -> list[tuple[Alternative, float]]:
    """Return the valid readings that could replace a doubtful one, each with its odds against that one."""
    if result.confidence >= CLEARLY_WRITTEN:
        return []
    valid = (other for other in result.alternatives if other.text and not rules.objection(other.text))
    rated = ((other, min(other.confidence / max(result.confidence, 1e-12), 0.999)) for other in valid)
    return [(other, odds) for other, odds in rated if odds >= STEERING_ODDS]


def replaced(result: Result, chosen: Alternative, why: str) -> Result:
    """Return `result` with another of its readings, which is unsure and has only its own confidence."""
    others = (Alternative(result.text, result.confidence), *(old for old in result.alternatives if old != chosen))
    return replace(
        result,
        text=chosen.text,
        confidence=chosen.confidence,
        status="unsure",
        reason=f"{why}: it looks more like {result.text or 'an empty field'}",
        character_confidences=(),
        alternatives=others[:ALTERNATIVES],
    )
