"""Install Shoal as a stranger would. It downloads dependencies, so pytest does not run it."""
