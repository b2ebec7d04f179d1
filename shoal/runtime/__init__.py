"""What one attempt does: stream batches through fused operators, into a shuffle or a result."""
