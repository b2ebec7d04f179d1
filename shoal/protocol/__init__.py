"""What Shoal's processes say to each other, as msgspec types. Nothing here is pickled."""

VERSION = 1
