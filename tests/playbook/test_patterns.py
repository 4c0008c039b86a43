import pytest

from dbt_why.playbook.patterns import compiled, needles, weight


@pytest.mark.parametrize(
    ("pattern", "text", "expected", "count"),
    [
        (r"Column (?P<column>\w+) is unknown", "column a is unknown", [" is unknown"], 18),
        (r"no (?:such table|relation)s?", "no relation", ["such table", "relation"], 11),
        (r"(?:very long prefix )?ab{2}c", "abbc", ["a"], 2),
        (r"(?i)[]|)[:alpha:]]+ a\.b[.]", "x a.b.", [" a.b."], 5),
        (r"\Qf(x)|\E\pL\x41\x{42}", "f(x)|zAB", ["f(x)|"], 5),
        (r"quota|", "", ["quota", ""], 0),
    ],
)
def test_needles_and_weight_come_from_what_every_match_must_hold(pattern, text, expected, count):
    assert compiled(pattern).search(text)
    assert (needles(pattern), weight(pattern)) == (expected, count)
