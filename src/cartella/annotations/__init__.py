"""Labelled spans in and out: Label Studio, IOB2, and the tokens that tags stand on."""
