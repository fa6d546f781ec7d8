"""Put right what senders recorded wrongly, twice or only in part, before a run's agents are looked for."""
