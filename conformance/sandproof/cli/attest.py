"""`sign` and `verify`."""

from pathlib import Path
from typing import Annotated

import typer

from sandproof.cli.options import Keys
from sandproof.text import count, inert

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder, or a folder of them.")]


def sign(
    folder: Folder,
    key: Annotated[
        Path | None, typer.Option(metavar="PEM", help="A private key. Default: the text in SANDPROOF_SIGNING_KEY.")
    ] = None,
) -> None:
    """Attest a run's folder with an Ed25519, ECDSA or RSA key.

    A receipt that does not verify is not signed. One that records a broken promise is.
    """
    from sandproof.cli import terminal
    from sandproof.receipt import attestation, keys, store, verification

    signer = keys.signer(key)
    envelopes: dict[Path, bytes] = {}
    is_refused = False
    for path in store.find([folder]):
        run = verification.examine(path, signature=False)
        is_refused |= terminal.show_unverified([run])
        envelopes[path.with_name(store.SIGNATURE_NAME)] = store.as_json(
            attestation.envelope(run.receipt, run.sha256, signer)
        )
    if is_refused:
        terminal.say("Nothing was signed.")
        raise typer.Exit(1)
    for path, envelope in envelopes.items():
        store.write_atomically(path, envelope)
        terminal.say(inert(f"Signed with key {signer.public_key.keyid[:16]}: {path}"))


def verify(folder: Folder, key: Keys = None) -> None:
    """Check a run's folder offline: its digests, its verdicts and, with --key, its signature.

    Exit status 0 means that the receipt is intact, whatever verdict it records; `gate` judges that.
    """
    from sandproof.cli import terminal
    from sandproof.gate.policy import read_key
    from sandproof.receipt import store, verification, wording

    trusted = [read_key(path) for path in key or []]
    status = 0
    for path in store.find([folder], nested=True):
        run = verification.examine(path, trusted)
        if terminal.show_unverified([run]):
            status = 1
        else:
            receipt = run.receipt
            derived = sum(each.verdict != "not-promised" for each in receipt.scenarios)
            terminal.say(terminal.status("VERIFIED"), " ", inert(str(run.path)))
            terminal.say(
                f"  {count(derived, 'verdict')} derived again, {count(len(receipt.evidence), 'evidence file')} intact."
            )
            if run.signer:
                terminal.say(f"  Signed with key {run.signer[:16]}.")
            else:
                terminal.say("  No signature was checked, so a thorough forgery would pass. Use --key.")
            terminal.say("  It records ", terminal.status(receipt.verdict), f": {wording.conclusion(receipt)}")
    raise typer.Exit(status)
