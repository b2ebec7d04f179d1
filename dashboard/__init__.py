"""Pages and their websockets."""
