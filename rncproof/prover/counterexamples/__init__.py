"""The searches for a word on which the network is wrong, and why it is."""
