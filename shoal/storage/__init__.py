"""Where data is kept: paths, input listings and the commit of outputs."""
