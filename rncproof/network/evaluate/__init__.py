"""Running a network: on floats for the searches, and on intervals for rigorous answers."""
