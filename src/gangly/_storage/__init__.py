"""A job's files: its code going in, its outputs coming back."""
