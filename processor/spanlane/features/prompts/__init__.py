"""The versions of each agent's prompt, with their figures."""
