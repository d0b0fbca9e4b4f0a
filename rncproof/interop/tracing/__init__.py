"""Recovering a recurrent cell from what a program computes."""
