"""Move filters towards the scans, and drop the columns that nothing uses."""

from collections import Counter

from shoal.sql import logical, syntax
from shoal.sql.expressions import Expr, columns_of
from shoal.sql.logical import Node, filtered


def optimise(root: Node, needed: frozenset[str]) -> Node:
    """The same query with each step as narrow, and each filter as early, as is safe."""
    uses = Counter(reuse.shared for reuse in _reuses(root, set()))
    done: dict[Node, Node] = {}

    def inline(node: Node) -> Node:
        node.children = [inline(child) for child in node.children]
        if not isinstance(node, logical.Reuse):
            return node
        if uses[node.shared] == 1:
            return _inlined(node, inline(node.shared))
        if node.shared not in done:
            done[node.shared] = _push(inline(node.shared), [])
        node.shared = done[node.shared]
        return node

    root = _push(inline(root), [])
    wanted: dict[Node, frozenset[str]] = {}
    _prune(root, needed, wanted)
    # A shared query was finished after all those that it uses.
    for shared in reversed(done.values()):
        _prune(shared, wanted.get(shared, frozenset()), wanted)
    return root


def _reuses(root: Node, seen: set[Node]) -> list[logical.Reuse]:
    found = [node for node in root.walk() if isinstance(node, logical.Reuse)]
    for reuse in list(found):
        if reuse.shared not in seen:
            seen.add(reuse.shared)
            found += _reuses(reuse.shared, seen)
    return found


def _inlined(reuse: logical.Reuse, shared: Node) -> Node:
    defined = {name: Expr.of(column) for name, column in reuse.names.items()}
    return logical.Project([shared], reuse.columns, defined)


def _prune(node: Node, needed: frozenset[str], wanted: dict[Node, frozenset[str]]) -> None:
    node.narrow(needed)
    if isinstance(node, logical.Reuse):
        used = (node.names[name] for name in node.columns)
        wanted[node.shared] = wanted.get(node.shared, frozenset()).union(used)
    # The last child first: it may be a subquery, which then needs fewer of the first's columns.
    for child in reversed(node.children):
        _prune(child, node.uses().union(node.columns), wanted)


def factored(condition: Expr) -> list[Expr]:
    """`(a AND b) OR (a AND c)` as `a` and `b OR c`, so that `a` can be a join's key."""
    choices = [syntax.parts_of("AND", tree) for tree in syntax.parts_of("OR", condition.tree)]
    common = [part for part in choices[0] if all(part in choice for choice in choices)]
    if len(choices) == 1 or not common or condition.volatile:
        return [condition]
    rest = [[part for part in choice if part not in common] for choice in choices]
    if all(rest):
        common.append(syntax.connected("OR", [syntax.connected("AND", parts) for parts in rest]))
    return list(map(Expr, common))


def _implied(condition: Expr, columns: set[str]) -> list[Expr]:
    """What an `OR` over several tables asks of one of them, whichever choice holds."""
    choices = []
    for choice in syntax.parts_of("OR", condition.tree):
        parts = map(Expr, syntax.parts_of("AND", choice))
        own = [part.tree for part in parts if part.columns and part.columns <= columns]
        if not own:
            return []
        choices.append(syntax.connected("AND", own))
    return [Expr(syntax.connected("OR", choices))]


def _split(conditions: list[Expr], columns: list[str]) -> tuple[list[Expr], list[Expr]]:
    """Those that need only these columns and may be moved, and the others."""
    have = set(columns)
    movable = [each for each in conditions if each.columns <= have and not each.volatile]
    return movable, [each for each in conditions if each not in movable]


def _push(node: Node, conditions: list[Expr]) -> Node:
    if isinstance(node, logical.Filter):
        own = [part for condition in node.conditions for part in factored(condition)]
        return _push(node.children[0], own + conditions)
    conditions, staying = _split(conditions, node.columns)
    if isinstance(node, logical.Join) and node.kind == "INNER":
        return filtered(_push_inner(node, conditions), staying)
    if isinstance(node, logical.Join) and node.early and (sunk := _sunk(node)):
        return _push(sunk, conditions + staying)
    down: list[list[Expr]] = [[] for _ in node.children]
    if isinstance(node, logical.SetOperation):
        down = [[each.renamed(names) for each in conditions] for names in node.names]
        conditions = []
    elif (passing := _passing(node)) is not None:
        moved, conditions = _split(conditions, list(passing))
        down[0] = [each.renamed(passing) for each in moved]
    if isinstance(node, logical.Join) and node.kind in ("LEFT", "SEMI", "ANTI"):
        down[1], node.conditions = _split(node.conditions, node.children[1].columns)
    node.children = list(map(_push, node.children, down))
    return filtered(node, conditions + staying)


def _passing(node: Node) -> dict[str, str] | None:
    """The columns on which a filter may go below this step, with its first child's names."""
    match node:
        case logical.Aggregate(keys=keys, sets=None) | logical.Window(keys=keys) if keys:
            return {key: key for key in keys}
        case logical.Window() | logical.Join(kind="FULL"):
            return None
        case logical.Project(defined=defined):
            below = {name: name for name in node.children[0].columns}
            return below | {name: e.sql for name, e in defined.items() if e.sql in below}
        case (
            logical.Join()
            | logical.Lateral()
            | logical.Subquery()
            | logical.Order(limit=None, offset=0)
        ):
            return {name: name for name in node.children[0].columns}
    return None


def _flattened(node: Node, conditions: list[Expr]) -> list[Node]:
    """The tables of a nest of inner joins. Its conditions are added to the list."""
    if isinstance(node, logical.Join) and node.kind == "INNER":
        conditions += node.conditions
        return [table for child in node.children for table in _flattened(child, conditions)]
    if isinstance(node, logical.Filter) and not any(each.volatile for each in node.conditions):
        conditions += [part for each in node.conditions for part in factored(each)]
        return _flattened(node.children[0], conditions)
    return [node]


def _push_inner(join: logical.Join, conditions: list[Expr]) -> Node:
    own: list[Expr] = []
    tables = _flattened(join, own)
    columns = [name for table in tables for name in table.columns]
    conditions, correlated = _split(own + conditions, columns)
    children = []
    for table in tables:
        alone, conditions = _split(conditions, table.columns)
        implied = [each for other in conditions for each in _implied(other, set(table.columns))]
        children.append(_push(table, alone + implied))
    return filtered(logical.Join(children, columns, "INNER", conditions), correlated)


def _sunk(join: logical.Join) -> Node | None:
    """Do a semi join on the one table of the inner joins below that it concerns."""
    left, right = join.children
    conditions: list[Expr] = []
    tables = _flattened(left, conditions)
    concerned = columns_of(join.conditions).difference(right.columns)
    for index, table in enumerate(tables if len(tables) > 1 else ()):
        if concerned <= set(table.columns):
            columns = list(table.columns)
            tables[index] = logical.Join([table, right], columns, join.kind, join.conditions)
            return logical.Join(tables, list(left.columns), "INNER", conditions)
    return None
