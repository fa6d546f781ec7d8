"""The names that /api/fields suggests can be given back to it and to /api/stats."""

import json

from spans import agent, new_id, send


def test_a_metadata_key_that_needs_quotes_has_values_and_groups(server):
    app, keys = f"shop-{new_id()[:8]}", ["plan", "customer tier", "ns:plan", 'a"b', "C:\\new\\"]
    send(
        server, [agent(new_id(), 1, None, "a", attributes={"metadata": json.dumps(dict.fromkeys(keys, "v"))})], app=app
    )
    server.settle()
    chosen = f"app:{app}"
    names = [field["name"] for field in server.get("/api/fields", filter=chosen, prefix="meta.")["fields"]]
    assert len(names) == len(keys)
    for name in [*names, "meta.customer tier"]:
        [value] = server.get("/api/fields", filter=chosen, field=name)["values"]
        [group] = server.get("/api/stats", filter=chosen, by=name)["groups"]
        assert (value["value"], group["key"]) == ("v", "v"), name
        assert server.get("/api/runs", filter=f"{chosen} {group['term']}")["total"] == 1
