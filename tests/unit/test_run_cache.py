from spanlane.store.run_cache import RunCache


def test_a_value_is_made_again_only_for_another_version():
    cache, key = RunCache(10), ("run", None)
    assert cache.get(key, 1, 1, lambda: "first") == "first"
    assert cache.get(key, 1, 1, lambda: "second") == "first"
    assert cache.get(key, 2, 1, lambda: "third") == "third"


def test_the_least_recently_used_goes_and_the_newest_always_stays():
    cache = RunCache(10)
    for run in "abac":
        cache.get((run, None), 1, 5, object)
    assert [run for run in "abc" if (run, None) in cache] == ["a", "c"]
    cache.get(("huge", None), 1, 99, object)
    assert len(cache) == 1 and ("huge", None) in cache


def test_forgetting_a_run_drops_every_value_of_it():
    cache = RunCache(10)
    for key in [("a", "shop"), ("a", None), ("b", None)]:
        cache.get(key, 1, 1, object)
    cache.forget({"a"})
    assert len(cache) == 1 and ("b", None) in cache
