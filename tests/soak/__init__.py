"""The soak test: waves of load and random faults on the test cloud. See docs/contributor/soak.md."""
