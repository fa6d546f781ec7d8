"""Senders that report their work as log events, such as coding agents. Every TOML file in this folder declares one.

`filing` gives such an event the ids of a run and a step. `restating` puts it in the words of the GenAI conventions, so
that it is read like any span. `runs.logged_steps` then builds the tree that the sender never sent.
"""
