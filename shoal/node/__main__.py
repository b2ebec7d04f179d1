import logging
import sys

from shoal.errors import Error, JobError
from shoal.local.node_config import DISMISSED, NodeConfig
from shoal.node.daemon import serve

logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
logging.getLogger("shoal").setLevel(logging.INFO)
try:
    serve(NodeConfig.from_environment())
except Error as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(DISMISSED if isinstance(error, JobError) else 1)
