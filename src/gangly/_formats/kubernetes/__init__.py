"""Kubernetes manifests. What every kind shares is here; each kind has a folder of its own."""
