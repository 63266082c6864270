"""Which tag is the reagent's flow, the inlet's analyser and so on. A role in doubt is left open."""
