"""The receipt: its shape, how its verdicts follow from its checks, and how it is stored."""
