"""The inventory in a database: as a table, and as a function that probes from there."""
