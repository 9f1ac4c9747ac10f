"""Read PEM keys as OpenSSL writes them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes, PublicKeyTypes
from securesystemslib.signer import CryptoSigner, Key, Signer, SSlibKey

from sandproof.errors import UsageError
from sandproof.inputs import read_limited

KEY_VARIABLE = "SANDPROOF_SIGNING_KEY"
PASSWORD_VARIABLE = "SANDPROOF_KEY_PASSWORD"
_MAX_KEY_BYTES = 1024 * 1024
_MIN_RSA_BITS = 2048


def signer(path: Path | None) -> Signer:
    """From a file, or else from the PEM text in the environment."""
    pem = read_limited(path, _MAX_KEY_BYTES) if path else os.fsencode(os.environ.get(KEY_VARIABLE, ""))
    if not (path or pem):
        raise UsageError(f"give a private key with --key PEM, or its text in {KEY_VARIABLE}")
    with _naming(path or KEY_VARIABLE):
        if b"PUBLIC KEY-----" in pem and b"PRIVATE KEY-----" not in pem:
            raise UsageError("this is a public key, and signing takes the private one")
        private = _private(pem)
        return CryptoSigner(private, _usable(private.public_key()))


def public(path: Path) -> Key:
    """A public key, or the public half of a private one."""
    pem = read_limited(path, _MAX_KEY_BYTES)
    with _naming(path):
        is_private = b"PRIVATE KEY-----" in pem
        return _usable(_private(pem).public_key() if is_private else serialization.load_pem_public_key(pem))


def _private(pem: bytes) -> PrivateKeyTypes:
    if b"ENCRYPTED" not in pem:
        return serialization.load_pem_private_key(pem, None)
    try:
        return serialization.load_pem_private_key(pem, os.fsencode(os.environ.get(PASSWORD_VARIABLE, "")) or None)
    except (TypeError, ValueError):
        raise UsageError(f"the key is encrypted, and {PASSWORD_VARIABLE} does not hold its password") from None


def _usable(key: PublicKeyTypes) -> SSlibKey:
    if isinstance(key, rsa.RSAPublicKey) and key.key_size < _MIN_RSA_BITS:
        raise UsageError(f"an RSA key needs {_MIN_RSA_BITS} bits or more, and this has {key.key_size}")
    return SSlibKey.from_crypto(key)


@contextlib.contextmanager
def _naming(source: Path | str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
    except (ValueError, UnsupportedAlgorithm):
        raise UsageError(f"{source}: not an Ed25519, ECDSA (P-256, P-384, P-521) or RSA key in PEM form") from None
