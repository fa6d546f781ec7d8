"""Group failures and findings by cause. A change to what goes into an id loses the states that people have set."""
