"""How the sender of an HTTP event proves itself."""

from __future__ import annotations

import hashlib
import hmac
import os
import secrets

from ..errors import SchedulingError
from ..launcher.env_files import EnvFileError, read_env_file
from ..launcher.schedule import Schedule


def with_credentials(
    hook: Schedule, earlier: Schedule | None, *, needed: bool, renew: bool
) -> tuple[Schedule, str | None]:
    """Also gives the bearer token, if a new one is made. Only its digest is kept, across reinstalls."""
    if hook.listen.get("type") != "http":
        return hook, None
    if "secret_env" in hook.listen:
        if not needed or renew:
            raise SchedulingError("--no-secret and --new-token are for hooks without 'secret_env'")
        shared_secret(hook, may_inherit=not hook.uses_systemd)
        return hook, None
    if not needed:
        return hook._replace(listen=hook.listen | {"open": True}), None
    kept = earlier.listen.get("token_digest") if earlier and not renew else None
    token = secrets.token_urlsafe(32)
    digest = kept or _digest(token.encode())
    return hook._replace(listen=hook.listen | {"token_digest": digest}), None if kept else token


def shared_secret(hook: Schedule, *, may_inherit: bool = True) -> bytes:
    name = hook.listen["secret_env"]
    try:
        secret = read_env_file(hook.env_file).get(name) or (may_inherit and os.environ.get(name))
    except EnvFileError as error:
        raise SchedulingError(str(error)) from None
    if not secret:
        raise SchedulingError(f"the hook's secret {name} has no value; set it in the --env-file")
    return os.fsencode(secret)


def is_bearer_right(hook: Schedule, authorization: str) -> bool:
    scheme, _, token = authorization.partition(" ")
    expected = hook.listen.get("token_digest") or _digest(shared_secret(hook))
    given = _digest(token.strip().encode("latin-1"))
    return scheme.lower() == "bearer" and hmac.compare_digest(given, expected)


def is_signature_right(hook: Schedule, signature: str, body: bytes) -> bool:
    """`signature` is the value of `X-Hub-Signature-256`."""
    expected = "sha256=" + hmac.new(shared_secret(hook), body, hashlib.sha256).hexdigest()
    return hmac.compare_digest(signature.encode("latin-1"), expected.encode())


def _digest(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()
