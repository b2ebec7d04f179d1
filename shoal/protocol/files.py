"""The calls that name, list and locate the files of the block store."""

from typing import Literal

# What a commit does when its folder exists: refuse; replace all of it; replace only the
# sub-folders that it writes; or add whatever is not there yet.
Mode = Literal["create", "replace", "replace_partitions", "append"]
