"""One module for each command, or for a few that are alike, loaded when it is called."""
