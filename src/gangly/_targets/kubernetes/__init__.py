"""A Kubernetes cluster, for someone who has rights in one namespace."""
