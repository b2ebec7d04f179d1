"""Aggregates, in two halves wherever the first half can be computed on any share of the rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from shoal.sql import duck, logical, syntax
from shoal.sql.expressions import Columns, Expr, is_nested, is_number, select_list, typed
from shoal.sql.relations import Mover, Relation
from shoal.sql.syntax import UnsplittableError

# What merges each one's results.
_MERGED_BY = {"count": "sum", "count_star": "sum", "count_if": "sum", "countif": "sum"}
_MERGED_BY |= {name: name for name in ("sum", "min", "max", "product", "any_value")}
_MERGED_BY |= {name: name for name in ("bool_and", "bool_or", "bit_and", "bit_or", "bit_xor")}
# DuckDB merges the states of these, as it does between its own threads.
_BY_STATE = {"avg", "mean", "stddev", "stddev_samp", "stddev_pop", "variance", "var_samp"}
_BY_STATE |= {"var_pop", "corr", "covar_pop", "covar_samp", "regr_slope", "regr_intercept"}
_BY_STATE |= {"approx_count_distinct", "arg_max", "arg_min", "max_by", "min_by"}
# They depend on the order of the rows, which DuckDB's merging of states does not keep.
_BY_POSITION = frozenset({"first", "last"})


@dataclass(frozen=True)
class _Halves:
    partial: str
    column: str
    final: str


def _halves(columns: Columns, output: str, call: Expr) -> _Halves | None:
    tree, result = call.tree, columns.types[output]
    name = syntax.function_name(tree)
    if not name or tree["order_bys"]["orders"] or any(a["name"] for a in tree["arguments"]):
        return None
    given = [Expr(argument) for argument in syntax.arguments(tree)]
    if name in _MERGED_BY and len(given) <= 1:
        column = columns.copy(output)
        merged = f"{_MERGED_BY[name]}({column})"
        merged = f"coalesce({merged}, 0)" if name in ("count", "count_star") else merged
        return _Halves(call.sql, column, typed(merged, result))
    if name in _BY_POSITION and len(given) == 1 and not tree["distinct"]:
        # In a struct, to tell a row whose value is NULL from a task that has no row.
        partial = f"{name}({{v: {given[0].sql}}}){_filter_of(call)}"
        column = columns.new(call.sql, *columns.types_of([partial], call.columns))
        return _Halves(partial, column, f"({name}({column}) FILTER ({column} IS NOT NULL)).v")
    if name not in _BY_STATE or tree["distinct"] or len(given) > 2:
        return None
    kinds = columns.types_of([each.sql for each in given], call.columns)
    if any(is_nested(kind) or kind == '"NULL"' or kind.startswith("ENUM") for kind in kinds):
        return None
    tries = [kinds, ["DOUBLE"] * len(kinds)] if all(map(is_number, kinds)) else [kinds]
    found = (_by_state(columns, name, call, given, result, signature) for signature in tries)
    return next(filter(None, found), None)


def _filter_of(call: Expr) -> str:
    return f" FILTER ({Expr(call.tree['filter']).sql})" if call.tree["filter"] else ""


def _by_state(
    columns: Columns, name: str, call: Expr, given: list[Expr], result: str, signature: list[str]
) -> _Halves | None:
    """None unless DuckDB has the function for just these types, and takes its state back."""
    cast = ", ".join(typed(each.sql, kind) for each, kind in zip(given, signature, strict=True))
    partial = f"{name}({cast}){_filter_of(call)} EXPORT_STATE"
    types = ", ".join(map(duck.literal, signature))
    try:
        state = columns.bind(f"SELECT {partial} FROM ({columns.stub(call.columns)}) LIMIT 0")
        kind = columns.connection.from_arrow(state.to_arrow_table()).types[0]
        column = columns.new(call.sql, str(kind))
        final = f"finalize(combine_aggr(to_aggregate_state({column}, '{name}', [{types}])))"
        return (
            _Halves(partial, column, final)
            if columns.types_of([final], [column]) == [result]
            else None
        )
    except UnsplittableError:
        return None


def _ignores_repeats(call: Expr) -> bool:
    return bool(call.tree.get("distinct")) or call.tree["type"] == "GROUPING_FUNCTION"


def aggregate(mover: Mover, node: logical.Aggregate, child: Relation) -> Relation:
    common = [key for key in node.keys if all(key in each for each in node.sets or ())]
    if child.local or (common and child.grouped_by(common)):
        return _finish(mover, node, child, {})
    if not node.keys and not node.sets and (parts := _by_distinct_value(mover, node, child)):
        return parts
    kept = {name: call for name, call in node.calls.items() if _ignores_repeats(call)}
    halves = {n: _halves(mover.columns, n, c) for n, c in node.calls.items() if n not in kept}
    finals: dict[str, str] = {}
    whole = [node.calls[name].sql for name, each in halves.items() if each is None]
    extra = sorted({name for call in kept.values() for name in call.columns} - set(node.keys))
    if extra or node.sets:
        # Partial groups would be finer than the final ones, and so lose the order of the rows.
        whole += [c.sql for c in node.calls.values() if syntax.calls(c.tree, _BY_POSITION)]
    if not whole:
        split = {name: each for name, each in halves.items() if each}
        child, finals = _partial(mover, child, [*node.keys, *extra], split)
        whole = [call.sql for call in kept.values() if call.tree.get("distinct")]
    if common:
        child = mover.settled(mover.grouped(child, common))
    elif whole:
        child = mover.gathered(child, f"{whole[0]} needs all its values at once", unsplit=True)
    else:
        child = mover.gathered(child, "it merges the partial aggregates")
    return _finish(mover, node, child, finals)


def _groups(mover: Mover, keys: list[str], child: Relation) -> float:
    if not keys:
        return 1
    return min(child.rows / 2, math.prod(mover.columns.domains.get(k, child.rows) for k in keys))


def _partial(
    mover: Mover, child: Relation, keys: list[str], halves: dict[str, _Halves]
) -> tuple[Relation, dict[str, str]]:
    calls = {each.column: each.partial for each in halves.values()}
    node = logical.Aggregate([], [*keys, *calls], keys, {})
    detail = f"by {', '.join(keys)}" if keys else ""
    partial = child.then(
        node.computing(calls, child.sql), node.columns, "partial aggregate", detail
    )
    finals = {name: each.final for name, each in halves.items()}
    return replace(partial, rows=_groups(mover, keys, child)), finals


def _finish(
    mover: Mover, node: logical.Aggregate, child: Relation, finals: dict[str, str]
) -> Relation:
    calls = {name: call.sql for name, call in node.calls.items()}
    by = f"by {', '.join(node.keys)}" if node.keys else ""
    verb, detail = "aggregate" if calls else "distinct", f"{', '.join(calls.values())} {by}"
    done = child.then(node.computing(calls | finals, child.sql), node.columns, verb, detail)
    rows = child.rows if child.stage and node.keys else _groups(mover, node.keys, child)
    return replace(done, rows=rows, keys=() if node.sets else child.keys)


def _by_distinct_value(mover: Mover, node: logical.Aggregate, child: Relation) -> Relation | None:
    """With no `GROUP BY`, count or sum the distinct values of a column where each is gathered."""
    groups: dict[str, dict[str, Expr]] = {}
    for name, call in node.calls.items():
        given = syntax.arguments(call.tree) if call.tree.get("distinct") else []
        value = Expr(given[0]).sql if len(given) == 1 and syntax.is_column(given[0]) else ""
        groups.setdefault(value, {})[name] = call
    if not any(groups):
        return None
    child = mover.stored(child) if len(groups) > 1 else child
    parts = []
    for value, calls in groups.items():
        part = logical.Aggregate([], list(calls), [], calls)
        parts.append(
            _distinct(mover, part, child, value) if value else aggregate(mover, part, child)
        )
    sql = f"SELECT {select_list(node.columns)} FROM {', '.join(f'({part.sql})' for part in parts)}"
    return parts[0].beside(*parts[1:]).then(sql, node.columns)


def _distinct(mover: Mover, node: logical.Aggregate, child: Relation, value: str) -> Relation:
    child, _ = _partial(mover, child, sorted(node.uses()), {})
    halves = {name: _halves(mover.columns, name, call) for name, call in node.calls.items()}
    split = {name: each for name, each in halves.items() if each}
    if len(split) < len(halves):
        reason = f"an aggregate needs all the distinct values of {value} at once"
        return _finish(mover, node, mover.gathered(child, reason, unsplit=True), {})
    child, finals = _partial(mover, mover.grouped(child, [value]), [], split)
    return _finish(mover, node, mover.gathered(child, "it merges the partial aggregates"), finals)
