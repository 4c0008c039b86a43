"""Every change of meaning that a template's syntax tree offers. One that needs a choice makes it at random."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from evals.trial.syntax import JINJA, Clause, Part, clauses, parse, split, walk

_SET_OPERATIONS = ("union", "except", "intersect")
_TYPES = ("integer", "varchar", "date", "timestamp", "boolean", "numeric(18, 0)", "numeric(4, 2)")
_ALIKE = (
    ("=", "<>", ">=", "<="),
    (">", ">=", "<", "!="),
    ("+", "-"),
    ("*", "/"),
    ("and", "or"),
    ("asc", "desc"),
    ("true", "false"),
    ("sum", "max", "min", "avg", "count"),
    ("row_number", "rank", "dense_rank"),
    ("lower", "upper"),
    ("least", "greatest"),
    ("lag", "lead"),
    ("coalesce", "nullif"),
)
_TOPICS = {
    **dict.fromkeys(("where", "having"), "filter"),
    **dict.fromkeys(("on", "using"), "join-key"),
    **dict.fromkeys(("when", "then", "else"), "case-arm"),
    **dict.fromkeys(("partition by", "order by"), "window"),
    "qualify": "qualify",
    "group by": "group-by",
}


@dataclass(frozen=True)
class Mutation:
    """Puts `text` in place of the template's characters from `start` up to `end`."""

    kind: str
    start: int
    end: int
    text: str

    def apply(self, template: str) -> str:
        return template[: self.start] + self.text + template[self.end :]


def mutations(template: str, random: Random) -> list[Mutation]:
    """The changes that leave the template's Jinja statements and comments whole."""
    return [
        mutation
        for mutation in _Mutator(template, random).all()
        if not re.search(r"\{[%#]", template[mutation.start : mutation.end] + mutation.text)
        and mutation.text.lower() != template[mutation.start : mutation.end].lower()
    ]


def _follows_between(parts: list[Part]) -> bool:
    words = [part.word for part in parts if part.word in ("between", "and")]
    return words[-1:] == ["between"]


class _Mutator:
    def __init__(self, template: str, random: Random) -> None:
        self._template = template
        self._random = random
        self._tree = parse(template)
        self._strings = [self._text([part]) for part in walk(self._tree) if part.kind == "string"]

    def all(self) -> Iterator[Mutation]:
        for group in walk(self._tree):
            level = clauses(group)
            yield from self._casts(group)
            yield from self._union_branches(level)
            for index, clause in enumerate(level):
                if clause.body:
                    yield from self._in_clause(clause, level[index + 1 :], group)
                if clause.word == "select" and clause.body:
                    yield from self._additions(clause, level[index + 1 :])
        yield from self._jinja_lists()

    def _in_clause(self, clause: Clause, later: list[Clause], group: Part) -> Iterator[Mutation]:
        topic = _TOPICS.get(clause.word, "expression")
        if clause.word not in ("from", "join", "with"):
            yield from self._tokens(clause.body, f"alter-{topic}", group)
        if clause.word in ("where", "having", "qualify", "group by", "else", "partition by"):
            yield Mutation(f"delete-{topic}", clause.start, clause.end, "")
        if clause.word in ("where", "having", "qualify", "on"):
            yield from self._drop_one(split(clause.body, "and", "or"), f"delete-{topic}")
        if clause.word in ("group by", "partition by", "order by"):
            yield from self._drop_one(split(clause.body, ","), f"alter-{topic}")
        if clause.word in ("group by", "partition by", "on") and (column := self._column(group)):
            extra = f" and {column} = {self._column(group)}" if clause.word == "on" else f", {column}"
            yield Mutation(f"add-{topic}", clause.end, clause.end, extra)
        if clause.word == "when" and later:
            yield from self._case_arm(clause, later[0])
        if clause.word == "join":
            yield from self._join(clause, later)
        if clause.word == "select":
            yield from self._select_list(clause)

    def _tokens(self, parts: list[Part], kind: str, group: Part) -> Iterator[Mutation]:
        """One operator, function, literal or column changed into another."""
        for index, part in enumerate(parts):
            before = parts[index - 1].word if index else ","
            after = parts[index + 1].word if index + 1 < len(parts) else ""
            is_star = part.word == "*" and before in (",", ".", "distinct")
            joins_range = part.word == "and" and _follows_between(parts[:index])
            is_fixed = before in ("as", "::") or is_star or joins_range
            if not is_fixed and (other := self._other(part, before, after, group)):
                yield Mutation(kind, part.start, part.end, other)
            if part.word == "not":
                yield Mutation(kind, part.start, part.end, "")
            if part.word == "(" and before in ("in", "coalesce"):
                yield from self._drop_one(split(part.inside, ","), kind)

    def _other(self, part: Part, before: str, after: str, group: Part) -> str | None:
        for alike in _ALIKE:
            if part.word in alike and (part.kind != "name" or after == "("):
                return self._random.choice([word for word in alike if word != part.word])
        if part.kind == "number" and part.word.replace(".", "", 1).isdigit():
            whole = int(float(part.word))
            return str(self._random.choice([whole + 1, whole * 10, whole // 10, whole * 2]))
        if part.kind == "string":
            text = self._text([part])
            return self._random.choice([text.swapcase(), text[:-1] + "s'", self._random.choice(self._strings), "null"])
        if part.kind == "name" and after not in ("(", "."):
            column = self._column(group, table=self._table_before(part) if before == "." else None)
            return column.rpartition(".")[2] if column and before == "." else column
        return None

    def _select_list(self, clause: Clause) -> Iterator[Mutation]:
        first = clause.body[0]
        if first.word == "distinct":
            yield Mutation("delete-distinct", first.start, first.end, "")
        else:
            yield Mutation("add-distinct", clause.head[0].end, clause.head[0].end, " distinct")
        items = split(clause.body, ",")
        yield from self._drop_one(items, "delete-column")
        for item in items:
            name = item[-1]
            aliased = len(item) > 2 and item[-2].word == "as"
            if name.kind != "name" or item[0].word == "distinct":
                continue
            new_name = name.word.strip('"') + self._random.choice(["_new", "_raw", "_value", "s"])
            value = item[:-2] if aliased else item
            cast = f"cast({self._text(value)} as {self._random.choice(_TYPES)}) as {self._text([name])}"
            yield Mutation("add-cast", item[0].start, name.end, cast)
            if aliased:
                yield Mutation("alter-alias", name.start, name.end, new_name)
                yield Mutation("delete-alias", value[-1].end, name.end, "")
            else:
                yield Mutation("add-alias", name.end, name.end, f" as {new_name}")

    def _additions(self, select: Clause, later: list[Clause]) -> Iterator[Mutation]:
        """A filter, join, qualify, group by or union branch that the query did not have."""
        query = [select]
        for clause in later:
            if clause.word in _SET_OPERATIONS:
                break
            query.append(clause)
        tables = [clause for clause in query if clause.word in ("from", "join", "on", "using") and clause.body]
        column = self._column(Part("", "group", 0, 0, [part for clause in query for part in clause.head + clause.body]))
        if not tables or not column:
            return
        words = {clause.word: clause for clause in query}
        condition, end = self._condition(column), query[-1].end
        if "where" in words:
            yield Mutation("add-filter", words["where"].end, words["where"].end, f" and {condition}")
        else:
            yield Mutation("add-filter", tables[-1].end, tables[-1].end, f"\n    where {condition}")
        table = self._table(tables[0])
        side = self._random.choice(["left join", "join"])
        lookup = f"(select {column.rpartition('.')[2]} as lookup_key from {table}) as lookup"
        join = f"\n    {side} {lookup} on lookup.lookup_key = {column}"
        yield Mutation(
            "add-join", tables[0].start, tables[0].end, self._template[tables[0].start : tables[0].end] + join
        )
        if words.keys() & {"order by", "limit", "qualify"}:
            return
        yield Mutation("add-qualify", end, end, f"\n    qualify rank() over (order by {column} desc) > 1")
        yield Mutation("add-qualify", end, end, f"\n    qualify count(*) over (partition by {column}) = 1")
        whole = self._template[select.start : end]
        yield Mutation("add-union-branch", select.start, end, f"{whole}\n    union all\n    {whole}")
        if "group by" not in words:
            positions = ", ".join(str(number + 1) for number in range(len(split(select.body, ","))))
            yield Mutation("add-group-by", end, end, f"\n    group by {positions}")

    def _condition(self, column: str) -> str:
        choices = [f"{column} is not null", f"{column} > 1", f"cast({column} as varchar) not like '%1%'"]
        if self._strings:
            choices.append(f"{column} <> {self._random.choice(self._strings)}")
        return self._random.choice(choices)

    def _join(self, clause: Clause, later: list[Clause]) -> Iterator[Mutation]:
        if later and later[0].word in ("on", "using"):
            side = clause.head[0].word.replace("join", "inner")
            other = self._random.choice([word for word in ("left", "inner", "right", "full") if word != side])
            yield Mutation("alter-join", clause.start, clause.head[-1].end, f"{other} join")
            yield Mutation("delete-join", clause.start, later[0].end, "")

    def _case_arm(self, when: Clause, then: Clause) -> Iterator[Mutation]:
        yield Mutation("delete-case-arm", when.start, then.end, "")
        result = self._random.choice(["null", *self._strings[:3]])
        yield Mutation("add-case-arm", when.start, when.start, f"when {self._text(when.body)} then {result} ")

    def _union_branches(self, level: list[Clause]) -> Iterator[Mutation]:
        for index, clause in enumerate(level):
            if clause.word != "union":
                continue
            following = next((i for i in range(index + 1, len(level)) if level[i].word in _SET_OPERATIONS), len(level))
            yield Mutation("delete-union-branch", clause.start, level[following - 1].end, "")
            if clause.body and clause.body[0].word == "all":
                yield Mutation("alter-union-branch", clause.start, clause.body[0].end, "union")
            else:
                yield Mutation("alter-union-branch", clause.start, clause.head[0].end, "union all")

    def _casts(self, group: Part) -> Iterator[Mutation]:
        parts = group.inside
        for index, part in enumerate(parts[:-1]):
            after = parts[index + 1]
            if part.word == "::":
                sized = index + 2 < len(parts) and parts[index + 2].word == "("
                end = parts[index + 2].end if sized else after.end
                yield Mutation("delete-cast", part.start, end, "")
                yield Mutation("alter-cast", after.start, end, self._random.choice(_TYPES))
            if part.word in ("cast", "try_cast") and len(halves := split(after.inside, "as")) == 2:
                yield Mutation("delete-cast", part.start, after.end, self._text(halves[0]))
                yield Mutation("alter-cast", halves[1][0].start, halves[1][-1].end, self._random.choice(_TYPES))
            if part.word == "(" and part.inside and part.inside[0].word == "distinct":
                yield Mutation("delete-distinct", part.inside[0].start, part.inside[0].end, "")

    def _jinja_lists(self) -> Iterator[Mutation]:
        """One string dropped from a list in Jinja, such as the columns of a surrogate key."""
        for tag in JINJA.finditer(self._template):
            for item in re.finditer(r""",\s*(['"])\w+\1(?=[\s\w,'"]*\])""", tag[0]):
                yield Mutation("alter-jinja-list", tag.start() + item.start(), tag.start() + item.end(), "")

    def _drop_one(self, items: list[list[Part]], kind: str) -> Iterator[Mutation]:
        """Each item of a list deleted, with one separator."""
        if len(items) > 1:
            yield Mutation(kind, items[0][0].start, items[1][0].start, "")
        for index in range(1, len(items)):
            yield Mutation(kind, items[index - 1][-1].end, items[index][-1].end, "")

    def _column(self, group: Part, table: str | None = None) -> str | None:
        """A column that this level of the query reads, with its table's name if it has one there."""
        found = []
        for clause in clauses(group):
            parts = [] if clause.word in ("from", "join", "with") else clause.body
            for index, part in enumerate(parts):
                before = parts[index - 1].word if index else ""
                after = parts[index + 1].word if index + 1 < len(parts) else ""
                if part.kind == "name" and before not in ("as", "::") and after not in ("(", "."):
                    found.append(self._text(parts[max(index - 2, 0) : index + 1] if before == "." else [part]))
        found = [column for column in found if table is None or column.startswith(f"{table}.")]
        return self._random.choice(found) if found else None

    def _table_before(self, column: Part) -> str:
        return re.split(r'[^\w"]', self._template[: column.start - 1][-100:])[-1]

    def _table(self, clause: Clause) -> str:
        """The first table of a `from`, without its alias."""
        length = 1
        while length + 1 < len(clause.body) and clause.body[length].word == ".":
            length += 2
        return self._text(clause.body[:length])

    def _text(self, parts: list[Part]) -> str:
        return self._template[parts[0].start : parts[-1].end]
