"""Downloading a file."""

import urllib.request

from ..errors import UserError, logger

TIMEOUT_SECONDS = 60


def download(address: str) -> bytes:
    logger.info("Downloading %s", address)
    try:
        with urllib.request.urlopen(address, timeout=TIMEOUT_SECONDS) as response:
            return response.read()
    except OSError as error:
        raise UserError(
            f"Cannot download {address} ({error}). "
            "Put the file in a folder, and give that folder as the source."
        ) from error
