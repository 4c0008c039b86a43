"""Every built-in entry is complete, and every signature wins its own example against the whole playbook."""

import re

import pytest

from dbt_why.playbook import patterns
from dbt_why.playbook.entry import fill, placeholders
from dbt_why.playbook.load import built_in_folder, load_playbook
from dbt_why.playbook.match import best_match, flatten
from dbt_why.report import OR_ELSE

PLAYBOOK = load_playbook()
CAUSES = [entry for entry in PLAYBOOK.entries.values() if entry.group != "topic"]
SECTIONS = ["What happened", "How to confirm it", "The fix", "The tempting wrong fix", "Prevention"]


def by_id(entries):
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry.id)


def test_each_file_is_named_after_its_id():
    assert sorted(path.stem for path in built_in_folder().glob("*.md")) == sorted(PLAYBOOK.entries)


@by_id(CAUSES)
def test_a_cause_has_every_section_and_field(entry):
    assert re.findall(r"^## (.+)$", entry.body, re.MULTILINE) == SECTIONS
    assert entry.retry_reason and entry.check and len(entry.symptoms) >= 3
    assert fill(entry.summary, {}) and fill(entry.fix, {}), "the last summary and fix must need no value"


@by_id([entry for entry in PLAYBOOK.entries.values() if entry.signatures])
def test_each_signature_wins_its_example(entry):
    wrong = []
    for signature in entry.signatures:
        if not patterns.compiled(signature.pattern).search(flatten(signature.example)):
            wrong.append(f"{signature.pattern!r} does not match its example")
        for adapter in (None, *signature.adapters[:1]):
            match = best_match(PLAYBOOK, signature.example, adapter)
            if not match or match.entry.id != entry.id:
                wrong.append(f"{signature.example!r} went to {match and (match.entry.id, match.signature.pattern)}")
    assert not wrong, "\n".join(dict.fromkeys(wrong))


@by_id(CAUSES)
def test_templates_use_only_values_that_a_signature_captures(entry):
    known = {"node"}.union(*(patterns.compiled(s.pattern).groupindex for s in entry.signatures))
    templates = [t for owner in (entry, *entry.signatures) for t in (*owner.summary, *owner.fix, *owner.otherwise)]
    assert set().union(*map(placeholders, templates)) <= known
    assert not [template for template in templates if OR_ELSE in template], "the view would part the fix there"
