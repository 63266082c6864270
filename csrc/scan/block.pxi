# A result to its register block.
