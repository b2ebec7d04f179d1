"""The call with which a node joins."""

from starlette.requests import Request

from accounts import tokens
from accounts.models import Token
from cluster import changes, nodes
from cluster.endpoints import bearer, body, in_database, route, signed_subject
from cluster.models import Node
from cluster.problems import RefusalError
from shoal.protocol.calls import Join, Welcome


async def require_node(request: Request) -> None:
    await in_database(nodes.check_standing, signed_subject(request, "node"))


async def join(request: Request) -> Welcome:
    if await in_database(tokens.user_for, bearer(request), Token.Kind.JOIN) is None:
        raise RefusalError(401, "this is not a join token of this cluster")
    joining = await body(request, Join)
    welcome = await in_database(nodes.admit, joining)
    known = Node.objects.filter(name=joining.name, incarnation__gte=welcome.incarnation)
    await changes.until(joining.name, lambda: in_database(known.first), 30)
    return welcome


routes = [route("POST", "/nodes", join)]
