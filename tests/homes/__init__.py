"""Home folders that releases have made, and the programs that filled them."""
