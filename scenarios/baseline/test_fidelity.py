"""works: any text comes through as it is, in arguments, variables, stdin, stdout and stderr.

Evidence: The digest of what the program got, and the bytes that the caller got. A failure names the smallest such text.
"""

from sandproof import Check, Sandbox, for_all, scenario
from sandproof.testing import fidelity, special_text


@scenario(
    "works.generated-text",
    catches=[
        "escapes-exclamation-marks",
        "expands-variables-in-arguments",
        "formats-arguments",
        "drops-empty-last-argument",
        "expands-percent-in-variables",
        "translates-crlf-on-stdin",
        "drops-blank-lines",
        "ends-the-last-line",
        "strips-colours-from-stderr",
    ],
)
def test_any_text_comes_through(sandbox: Sandbox, check: Check) -> None:
    """Every channel carries every byte, and what shells, templates and terminals treat specially; then generated text.

    Fix: pass arguments and variables as lists, never through a shell or a template, and relay streams as bytes.
    """
    damage = fidelity.smallest_damage(sandbox, check, fidelity.special(sandbox))
    if not damage.channels:
        damage = fidelity.smallest_damage(sandbox, check, fidelity.blank_ends(sandbox))
    check.equal("list of channels that alter special text", damage.channels, [], damage.sentence)

    def body(sandbox: Sandbox, check: Check, words: list[str]) -> None:
        damage = fidelity.damage(sandbox, check, fidelity.on_every_channel(sandbox, words))
        check.equal("list of channels that alter generated text", damage.channels, [], damage.sentence)

    if not check.has_breach():
        for_all(sandbox, check, special_text.generated, body, weight=0.5)


@scenario("works.long-text", catches=["cuts-long-lines", "cuts-long-arguments"])
def test_long_text_comes_through(sandbox: Sandbox, check: Check) -> None:
    """A task has 300 arguments, an argument and a variable of over 64 KiB, and a longer line on each stream.

    Fix: relay streams in chunks and not by the line. Refuse a command that is too long, and never cut it short.
    """
    damage = fidelity.smallest_damage(sandbox, check, fidelity.long(sandbox))
    check.equal("list of channels that alter long text", damage.channels, [], damage.sentence)
