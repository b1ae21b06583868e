"""Runs each replica in a container of its own, through the command line of Docker or Podman.

A replica's container lasts for the whole run and by itself runs only a *holder*, a few lines of
shell. The replica's processes are started in it one by one, so they share its limits, its
shared memory and whatever `setup` installed. Only a job with an image imports any of this.
"""
