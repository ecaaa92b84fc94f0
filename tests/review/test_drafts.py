import math
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkdigit.core.errors import UsageError
from inkdigit.forms.template import load_template
from inkdigit.reading.reader import Reader
from inkdigit.review.drafts import Draft, TemplateExistsError, TemplateFolder
from inkdigit.review.toml_edits import edited
from review import pile

BY_HAND = """\
# The final exam
Reference = "scans/a.png"

[[field]]
name = "student"
box = [330, 190, 380, 80]
pattern = '\\d{6}'  # six digits since 2019

[[field]]
Name = "part_a"
box = [330, 330, 170, 80]
range = [0, inf]
"""
FIELD = {"name": "part_b", "box": [330, 450, 170, 80]}


@pytest.fixture
def opened(results):
    (path := results.with_name("exam.toml")).write_text(BY_HAND, encoding="utf-8-sig", newline="\r\n")
    return TemplateFolder(path, is_opened=True)


def test_editing_keeps_comments_open_ranges_and_the_reference(opened):
    student, part_a = opened.opened_draft().fields
    assert part_a["range"] == [0, None]
    fields = [student | {"box": [331, 190, 380, 80]}, part_a, FIELD | {"name": 'a "b"\\\n[[c]]'}]
    path = opened.save(Draft(fields, [{"parts": ["part_a"], "at_most": 20}], None), "exam", Reader(), opened.revision)
    assert "# The final exam" in path.read_text()
    assert "# six digits since 2019" in path.read_text()
    template = load_template(path)
    assert [field.name for field in template.fields] == ["student", "part_a", 'a "b"\\\n[[c]]']
    assert (template.fields[0].box.x, template.fields[1].rules.range) == (331, (0, math.inf))
    assert (template.reference.name, len(template.sums)) == ("a.png", 1)


def test_a_new_reference_never_replaces_a_picture(opened):
    paths = [
        opened.save(Draft([FIELD], [], pile.cover({"part_b": text})), "new", Reader(), opened.revision) for text in "12"
    ]
    assert len(list(opened.folder.glob("new-*.png"))) == 2
    assert tomllib.loads(paths[1].read_text())["field"] == [FIELD]


def test_a_template_that_was_edited_elsewhere_is_replaced_only_when_asked(opened):
    (opened.folder / "exam.toml").write_text(BY_HAND + "luhn = true\n")
    with pytest.raises(TemplateExistsError) as refusal:
        opened.save(Draft([FIELD], [], None), "exam", Reader(), opened.revision)
    path = opened.save(Draft([FIELD], [], None), "exam", Reader(), refusal.value.revision)
    assert len(load_template(path).fields) == 1


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("../out", [FIELD], "template's name"),
        ("new", [], "no \\[\\[field"),
        ("new", [FIELD, FIELD], "2 fields are named"),
        ("new", [FIELD | {"pattern": "("}], "not a regular expression"),
        ("new", [FIELD | {"box": [700, 900, 300, 300]}], "leaves the reference"),
        ("new", [FIELD | {"choices": "../results.csv"}], "given by its name"),
        ("new", [FIELD | {"Choices": "../results.csv"}], "given by its name"),
        ("new", [FIELD | {"choices": [None]}], "cannot be written"),
    ],
)
def test_a_draft_that_read_would_refuse_writes_nothing(opened, name, fields, cause):
    before = set(opened.folder.parent.rglob("*"))
    with pytest.raises(UsageError, match=cause):
        opened.save(Draft(fields, [], None), name, Reader())
    assert set(opened.folder.parent.rglob("*")) == before


NEW = {"name": "new", "box": [1, 2, 30, 40]}
COMMENTED = """\
reference = "a.png"

# Marks

# first
[[field]]
name = "a"  # keep
note = '''
[[field]]
'''

# Totals

# second
[[field]]
name = "b"

[[sum]]
parts = ["a"]  # both
"""


@given(st.booleans(), st.booleans(), st.booleans())
def test_any_edit_keeps_the_comments_of_what_stays_and_piles_up_no_empty_lines(keeps_a, keeps_b, adds):
    a, b = (entry | {"origin": number} for number, entry in enumerate(tomllib.loads(COMMENTED)["field"]))
    fields = [a | {"name": "c", "luhn": True}] * keeps_a + [b] * keeps_b + [NEW] * adds
    text = edited(COMMENTED, {}, {"field": fields, "sum": [{"parts": ["c"], "origin": 0}]})
    assert tomllib.loads(text).get("field", []) == [{key: one[key] for key in one if key != "origin"} for one in fields]
    assert ('# first\n[[field]]\nname = "c"  # keep' in text, "# second\n[[field]]" in text) == (keeps_a, keeps_b)
    assert all(comment in text for comment in ("# Marks", "# Totals", '["c"]  # both'))
    assert "\n\n\n" not in text


def test_a_list_is_kept_beside_the_template_and_replaces_none(opened):
    names = [opened.add_list("class.csv", content) for content in (b"1", b"1", b"2")]
    assert [(opened.folder / name).read_bytes() for name in dict.fromkeys(names)] == [b"1", b"2"]
    with pytest.raises(UsageError, match="a list of choices"):
        opened.add_list("../class.csv", b"3")
