"""The settings file, and the rules of a shared machine."""
