"""The command line: presentation only, over the public `Client`."""
