# Each case: the models, of which `m` is asked; what is wrong with it; and what is then asked of the sources s, t and u,
# strongly (`reaches`) or not at all (`spares`).
through stars and renames:
  models: {m: "select * from a", a: "with c as (select id as k, other from s) select * from c"}
  asked: values k
  reaches: [s values id]
  spares: [s values other]
every union branch, by position:
  models: {m: "select a as k from s union all select b from t union all select c, from u"}
  asked: not-null k
  reaches: [s not-null a, t not-null b, u not-null c]
a null from an outer join:
  models: {m: "select s.id, t.name from s left join t on s.fk = t.pk"}
  asked: not-null name
  reaches: [t not-null name, t lost, s values fk, t values pk]
  spares: [s values id]
an outer join loses no rows:
  models: {m: "select s.id from s left join t on s.fk = t.pk"}
  asked: lost
  reaches: [s lost]
  spares: [t lost, t values pk]
an inner join does:
  models: {m: "select s.id from s join t on s.fk = t.pk"}
  asked: lost
  reaches: [s lost, t lost, t values pk]
a filter two models up:
  models: {m: "select * from a", a: "select * from b", b: "select id from s where status = 'open'"}
  asked: lost
  reaches: [s values status]
a filter's subquery:
  models: {m: "select id from s where id in (select k from t)"}
  asked: lost
  reaches: [t values k]
a repeated partner:
  models: {m: "select s.id from s left join t on s.fk = t.pk"}
  asked: unique id
  reaches: [s unique id, t unique pk]
a group ends repeats:
  models: {m: "select k, count(*) as n from s group by k"}
  asked: unique k
  spares: [s unique k]
a sum depends on the rows:
  models: {m: "select k, sum(x) as total from s group by k"}
  asked: values total
  reaches: [s values x, s row-count]
a select that reads its own alias:
  models: {m: "select x + 1 as y, y * 2 as z from s"}
  asked: values z
  reaches: [s values x]
a missing column stops where it is made:
  models: {m: "select * from a", a: "select 1 as k from s"}
  asked: exists k
  spares: [s exists k]
an inlined ephemeral model:
  models: {m: "with __dbt__cte__a as (select id as k from s) select * from __dbt__cte__a", a: "select id as k from s"}
  asked: values k
  reaches: [s values id]
a test for duplicates:
  models: {m: "select id from s group by id having count(*) > 1"}
  asked: fails
  reaches: [s unique id]
a test for orphans:
  models: {m: "select s.fk from s left join t on s.fk = t.pk where t.pk is null"}
  asked: fails
  reaches: [t lost, s values fk]
a test that returns one boolean:
  models: {m: "with g as (select count(*) > 9 as ok from s) select * from g where not ok"}
  asked: fails
  reaches: [s row-count]
a test that compares two tables:
  models: {m: "select a from s except select a from t"}
  asked: fails
  reaches: [s values a, t row-count]
through an unnest:
  models: {m: "select q.k from s cross join unnest(s.x) q(k)"}
  asked: values k
  reaches: [s values x]
through a lateral select:
  models: {m: "select l.k from s, lateral (select s.x as k) l"}
  asked: values k
  reaches: [s values x]
through an unpivot:
  models: {m: "select k from s unpivot (k for c in (x, y))"}
  asked: values k
  reaches: [s values x]
through a named window:
  models: {m: "select sum(1) over w as k from s window w as (partition by x)"}
  asked: values k
  reaches: [s values x]
a field of a struct:
  models: {m: "select s.x.k from s"}
  asked: values k
  reaches: [s values x]
a list of names on a cte:
  models: {m: "with c (k) as (select x from s) select k from c"}
  asked: values k
  reaches: [s values x]
two inputs with no alias:
  models: {m: "select k from (select x as k from s) join (select c from t) on true"}
  asked: values k
  reaches: [s values x]
