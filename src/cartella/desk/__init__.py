"""What labelling and reviewing share: a queue of notes, a form, and a log of all that is typed."""
