import logging.config
import sys

from shoal.errors import Error, JobError
from shoal.local.log_format import logging_config
from shoal.local.node_config import DISMISSED, NodeConfig
from shoal.node.daemon import serve

logging.config.dictConfig(logging_config())
try:
    serve(NodeConfig.from_environment())
except Error as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(DISMISSED if isinstance(error, JobError) else 1)
