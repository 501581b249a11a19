"""The paper: a local white box, its pools of instructions, and the methods that search them."""
