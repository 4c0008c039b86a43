# Each case: the old SQL, the new SQL, and the differences as `kind names`.
layout and comments: ["select a, b from t where a > 1", "SELECT a, -- first\n  b\nFROM t /* x */ WHERE a>1", []]
another schema: ["select a from prod.t", "select a from ci.t", []]
renamed alias: ["select o.a from t o join u on o.k = u.k", "select x.a from t x join u on x.k = u.k", []]
renamed cte: ["with a as (select k from t) select * from a", "with b as (select k from t) select * from b", []]
reordered conditions: ["select a from t where a > 1 and b < 2", "select a from t where b < 2 and a > 1", []]
reordered columns: ["select a, b from t", "select b, a from t", []]
a plain order: ["select a from t", "select a from t order by a", []]
added filter: ["select a from t", "select a from t where a > 1", [filter-added]]
deleted condition: ["select a from t where a > 1 and b < 2", "select a from t where a > 1", [filter-removed]]
altered filter in a cte:
  - with c as (select a from t where a > 1) select * from c
  - with c as (select a from t where a > 2) select * from c
  - [filter-changed]
filter in a subquery: ["select * from (select a from t) s", "select * from (select a from t where a = 1) s", [filter-added]]
filter in a new cte:
  - with c as (select a from t) select * from c
  - with c as (select a from t), d as (select * from c where a > 1) select * from d
  - [input-changed d, filter-added]
changed column: ["select a + 1 as x from t", "select a + 2 as x from t", [column-changed x]]
deleted case arm:
  - select case when a = 1 then 'x' when a = 2 then 'y' end as s from t
  - select case when a = 1 then 'x' end as s from t
  - [column-changed s]
renamed column: ["select a as x from t", "select a as y from t", [column-renamed x y]]
another column in its place: ["select a as x from t", "select b as y from t", [column-removed x, column-added y]]
star leaves a column out: ["select * from t", "select * exclude (a) from t", [columns-changed]]
added join: ["select t.a from t", "select t.a from t join u on t.k = u.k", [join-added u]]
deleted join: ["select t.a from t left join u on t.k = u.k", "select t.a from t", [join-removed u]]
left to inner: ["select 1 as a from t left join u using (k)", "select 1 as a from t join u using (k)", [join-made-inner u]]
the word inner: ["select 1 as a from t join u using (k)", "select 1 as a from t inner join u using (k)", []]
deleted join key:
  - select 1 as a from t join u on t.k = u.k and t.d = u.d
  - select 1 as a from t join u on t.k = u.k
  - [join-key-removed u]
added distinct: ["select a from t", "select distinct a from t", [distinct-added]]
two columns of one name: ["select a as x, a + 1 as a from t", "select a, a + 1 as a from t", [column-changed a, column-removed x]]
deleted distinct: ["select distinct a from t", "select a from t", [pick-removed]]
deleted qualify:
  - select a from t qualify row_number() over (partition by a order by b) = 1
  - select a from t
  - [pick-removed]
finer group: ["select a, b from t group by a", "select a, b from t group by a, b", [group-changed]]
group by position: ["select a from t group by a", "select a from t group by 1", []]
union to union all: ["select a from t union select a from u", "select a from t union all select a from u", [pick-removed]]
deleted branch:
  - select a from t union all select a from u union all select a from v
  - select a from t union all select a from v
  - [branch-removed]
edit in a later branch:
  - select a from t union all select a from u
  - select a from t union all select a from u where a > 1
  - [filter-added]
another table: ["select a from t", "select a from u", [input-changed u]]
an unchanged table function: ["select a from range(3) g(a)", "select a from range(3) g(a)", []]
altered pivot:
  - select * from t pivot (sum(b) for c in ('x'))
  - select * from t pivot (max(b) for c in ('x'))
  - [clause-changed]
altered named window:
  - select sum(a) over w as a from t window w as (partition by b)
  - select sum(a) over w as a from t window w as (partition by c)
  - [clause-changed]
a limit on a union:
  - select a from t union all select a from u
  - select a from t union all select a from u limit 9
  - [clause-changed]
altered join in parentheses:
  - select s.a from (s join t on s.a = t.a) join u on u.a = t.a
  - select s.a from (s join t on s.b = t.a) join u on u.a = t.a
  - [clause-changed]
one branch reordered:
  - select a, b from t union all select a, b from u
  - select a, b from t union all select b, a from u
  - [column-changed b, column-changed a]
every branch reordered:
  - select a, b from t union all select a, b from u
  - select b, a from t union all select b, a from u
  - []
two inputs with no alias:
  - select a from (select a from s where a > 1) join (select b from t) on a = b
  - select a from (select a from s where a > 2) join (select b from t) on a = b
  - [filter-changed]
