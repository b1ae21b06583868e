"""Makes a certificate that is its own authority and serves one run."""

from __future__ import annotations

import os
import subprocess

from gangly._model.errors import GanglyError


def make_certificate(authority: str, certificate: str, key: str) -> None:
    for path in (authority, certificate, key):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if os.path.lexists(path):  # a link in the job's code must not be written through
            os.unlink(path)
    command = [
        *("openssl", "req", "-x509", "-nodes", "-days", "3650", "-subj", "/CN=gangly"),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
        *("-keyout", key, "-out", certificate),
    ]
    try:
        subprocess.run(command, check=True, capture_output=True, text=True, umask=0o077)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", None) or error
        raise GanglyError(
            f"TLS needs a certificate, and openssl could not make one: {cause}\n"
            "  Install openssl, or give the job its own files. It never runs in plain text."
        ) from error
    os.link(certificate, authority)
