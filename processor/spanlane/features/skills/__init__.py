"""Skills: versioned contracts, their tests and their use."""
