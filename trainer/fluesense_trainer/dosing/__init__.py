"""Identifies a reagent's effect, and plans the advice that doses it."""
