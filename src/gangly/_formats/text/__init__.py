"""From bytes to nodes that remember their place, and from nodes to typed values."""
