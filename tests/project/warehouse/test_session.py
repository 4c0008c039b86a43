"""The session's bookkeeping, with a stand-in for dbt. tests/probes/test_live.py runs the real one."""

import re

from dbt_why.project.warehouse.dbt_show import QueryFailed
from dbt_why.project.warehouse.session import Session, number


class Show:
    def __init__(self, reachable=True):
        self.calls, self.reachable = [], reachable

    def rows(self, sql):
        self.calls.append(sql)
        if "broken" in sql or not self.reachable:
            raise QueryFailed("no good")
        return [
            {"probe": n, "probed": value} for n, value in re.findall(r"select (\d+) as probe, .*?\(select (\d+)", sql)
        ]


def probes(found, *queries):
    def probe(query):
        found.append(number((yield [query])[0]))

    return [probe(query) for query in queries]


def test_one_round_is_one_call():
    show, found = Show(), []
    Session(show, "duckdb", limit=9).run(probes(found, *(f"select {n} as probed" for n in (5, 6, 7))))
    assert (found, len(show.calls)) == ([5, 6, 7], 1)


def test_one_bad_query_does_not_cost_the_others():
    found = []
    queries = ["select 5 as probed", "select 6 as probed from broken", "select 7 as probed", "delete from t"]
    problems = Session(Show(), "duckdb", limit=9).run(probes(found, *queries))
    assert found == [5, 7] and problems[1] == "no good" and problems[3].startswith("not sent")


def test_no_connection_stops_the_probes_at_once():
    show = Show(reachable=False)
    problems = Session(show, "duckdb", limit=99).run(probes([], *(f"select {n} as probed" for n in range(20))))
    assert len(show.calls) == 2 and all("cannot run a query" in problem for problem in problems)


def test_the_cap_on_their_number_holds():
    found = []
    problems = Session(Show(), "duckdb", limit=1).run(probes(found, "select 5 as probed", "select 6 as probed"))
    assert found == [5] and "limit of 1 probe" in problems[1]
