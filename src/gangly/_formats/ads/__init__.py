"""Oracle ADS's `kind: distributed`."""
