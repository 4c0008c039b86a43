"""For a failed uniqueness test, follow the key upstream to the join, seed row or incremental config that repeats it."""

import re

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.artifacts.node import Node
from dbt_why.code.source import Spot
from dbt_why.sql.columns import Input, inputs
from dbt_why.sql.grain import Key, as_key, tested_key
from dbt_why.sql.project import Model
from dbt_why.text import listed
from dbt_why.trace.impact import tested_models
from dbt_why.trace.trail import Context, Trail

_MAX_HOPS = 60
_UNION_ALL = re.compile(r"\bunion\s+all\b", re.IGNORECASE)


def trace_duplicates(trail: Trail, context: Context) -> None:
    scene = trail.scene
    if not scene.node:
        return
    is_test = scene.node.resource_type == "test"
    key = tested_key(scene.node) if is_test else as_key(scene.node.setting("unique_key"))
    start = next(iter(tested_models(scene.codebase, scene.node)), None) if is_test else scene.node
    if key and start:
        trail.subject = min(key)
        _Search(trail, context, is_test).from_node(start, key)


class _Search:
    def __init__(self, trail: Trail, context: Context, sharpens: bool) -> None:
        self._trail, self._context, self._grain, self._sharpens = trail, context, context.grain, sharpens
        self._sql = context.grain.lineage.sql
        self._hops = 0
        self._appender: Node | None = None

    def from_node(self, node: Node, key: Key) -> None:
        if not self._in_node(node, key) and self._appender:
            name = self._appender.name
            self._found("incremental-duplicates", self._appender.unique_id, None)
            self._trail.summary = (
                f"{name} is incremental with no unique_key, so a row that it selects again is added again"
            )
            self._trail.fix = f"give {name} a unique_key and a strategy that uses it, and delete the extra rows"

    def _in_node(self, node: Node, key: Key) -> bool:
        if node.resource_type == "seed":
            return self._repeated_seed_row(node, key, None)
        if node.appends_without_key:
            self._appender = self._appender or node
        model = self._sql.model(node.unique_id) if node.resource_type != "source" else None
        return model is not None and self._in_scope(model, model.scope, key)

    def _in_scope(self, model: Model, scope: Scope, key: Key) -> bool:
        self._hops += 1
        select, grain = scope.expression, self._grain
        if isinstance(select, exp.Union) and not select.args.get("distinct"):
            return self._new_branch(model, select)
        if self._hops > _MAX_HOPS or not isinstance(select, exp.Select):
            return False
        if select.args.get("group") or select.args.get("qualify"):
            return False
        passed = [grain.passed_on(model, scope, name) for name in key]
        aliases = {reference[0] for reference in passed if reference}
        if not all(passed) or len(aliases) != 1:
            return False
        base, sources = aliases.pop(), inputs(scope)
        if any(self._multiplies(model, scope, alias) for alias in grain.unsettled(model, scope, base)):
            return True
        source, key = sources[base], frozenset(reference[1] for reference in passed if reference)
        if isinstance(source, Scope):
            return self._in_scope(model, source, key)
        parent = self._sql.relation(model, source)
        return parent is not None and parent is not model.node and self._in_node(parent, key)

    def _new_branch(self, model: Model, union: exp.Union) -> bool:
        """Any `union all` can repeat a key, so it is to blame only where a branch has just been added."""
        owner, baseline = self._sql.owner(model, union), self._context.baseline
        hunks = baseline.hunks(owner.unique_id) if baseline else []
        for hunk in (hunk for hunk in hunks if not any(map(_UNION_ALL.search, hunk.removed))):
            if lines := [number for number, text in enumerate(hunk.added, hunk.line) if _UNION_ALL.search(text)]:
                self._found(None, owner.unique_id, hunk.source.line(lines[0]))
                self._trail.scene.cause.confidence = "likely"
                self._trail.summary = (
                    f"{owner.name} has a new union all, whose branches return the same {self._trail.subject}"
                )
                self._trail.fix = f"keep the branches in {owner.name} apart with a filter, or give each its own keys"
                return True
        return False

    def _multiplies(self, model: Model, scope: Scope, alias: str) -> bool:
        """A join that is not known to be safe is to blame only where something shows that its other side repeats."""
        source, grain = inputs(scope)[alias], self._grain
        columns = grain.link(model, scope).columns_of(alias, set(inputs(scope)) - {alias})
        join = next((j for j in scope.expression.args.get("joins") or [] if j.alias_or_name.lower() == alias), None)
        spot = model.spot(join.this.args.get("alias") or join.this) if join else None
        owner = self._sql.owner(model, scope.expression)
        seed = grain.seed_behind(model, source, columns)
        if seed and self._repeated_seed_row(*seed, owner):
            return True
        parts = [part for part in join.walk() if "start" in part.meta] if join else []
        edited = any(self._context.is_new(model.spot(part)) for part in parts)
        finer = grain.of_input(model, source)
        if grouped := self._grouped_finer(model, source, len(columns)):
            self._found(
                "join-fanout",
                grouped[0].unique_id if self._context.changed(grouped[0].unique_id) else owner.unique_id,
                grouped[1],
            )
            on = listed(sorted(columns))
            self._trail.summary = (
                f"{grouped[0].name} groups by more than {on}, so the join to it in {owner.name} multiplies rows"
            )
            self._trail.fix = f"return one row for each {on} from {grouped[0].name}"
            return True
        if not finer and not edited:
            return False
        other = self._sql.relation(model, source) if isinstance(source, exp.Table) else None
        moved = (
            other
            and not edited
            and not self._context.changed(owner.unique_id)
            and self._context.changed(other.unique_id)
        )
        self._found("join-fanout", other.unique_id if other and moved else owner.unique_id, spot)
        name = other.name if other else alias
        grain_text = f"one row for each {listed(sorted(finer[0]))}" if finer else "more than one row for some"
        self._trail.subject, on = alias, listed(sorted(columns)) or "no key"
        self._trail.summary = f"{owner.name} joins {name} on {on}, but {name} has {grain_text}, so rows multiply"
        self._trail.fix = (
            f"reduce {name} to one row for each {listed(sorted(columns)) or 'key'} before the join in {owner.name}"
        )
        return True

    def _grouped_finer(self, model: Model, source: Input, joined_on: int) -> tuple[Node, Spot | None] | None:
        """The select behind an input, if it groups by more than the join uses."""
        for _ in range(_MAX_HOPS):
            if isinstance(source, exp.Table):
                parent = self._sql.relation(model, source)
                if not parent or parent is model.node or not (upstream := self._sql.model(parent.unique_id)):
                    return None
                model, source = upstream, upstream.scope
            if group := source.expression.args.get("group"):
                return (
                    (self._sql.owner(model, group), model.spot(group))
                    if len(group.expressions) > joined_on > 0
                    else None
                )
            if len(inputs(source)) != 1:
                return None
            source = next(iter(inputs(source).values()))
        return None

    def _repeated_seed_row(self, seed: Node, key: Key, joined_in: Node | None) -> bool:
        lines, source = self._grain.repeated_rows(seed, key), self._sql.codebase.source(seed.unique_id)
        if not lines or not source:
            return False
        self._found("join-fanout" if joined_in else None, seed.unique_id, source.line(lines[1]))
        effect = f", so the join in {joined_in.name} multiplies rows" if joined_in else ""
        self._trail.summary = (
            f"the seed {seed.name} has the same {listed(sorted(key))} on lines {lines[0]} and {lines[1]}{effect}"
        )
        self._trail.fix = f"keep one of those rows in {source.file}"
        return True

    def _found(self, cause: str | None, culprit: str, spot: Spot | None) -> None:
        if cause and self._sharpens:
            self._trail.recast(self._context, cause, "likely")
        self._trail.blame(culprit, spot)
