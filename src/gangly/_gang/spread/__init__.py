"""Runs a gang whose replicas each have a place of their own: a pod, a container or a node.

A target needs `contract` and `archive` to put the agent there, and `reading` to follow it. Each
agent tells the first place what its replica does, in a `Report`, and does what the `View` that
comes back asks for. `deciding` makes each view from the last.
"""
