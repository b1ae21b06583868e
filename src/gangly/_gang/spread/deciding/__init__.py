"""What the first place decides, and from what. No I/O."""
