"""Requests that share a failed batch each get their own answer."""

import asyncio

from spanlane.ingest.receiver import Ingest, Unavailable
from spanlane.ingest.writer import Writer
from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import StoreError


class StoreIsDown:
    def bytes_to_store(self, arrival):
        return arrival.size

    def write(self, arrivals):
        raise StoreError("the store is down")


def test_one_refusal_does_not_cut_another_short():
    writer = Writer(StoreIsDown())
    ingest, [job] = Ingest(writer, None), writer.jobs()

    async def request(stored, meanwhile):
        try:
            with ingest.request("traces", "grpc"):
                await asyncio.wrap_future(stored)
        except Unavailable as refusal:
            return [str(refusal), *await meanwhile()]

    first, second = (writer.submit(Arrival("", [], [], 0, [])) for _ in range(2))
    job.run()
    # The second request learns of the failure while the first is still sending its refusal.
    answers = asyncio.run(request(first, lambda: asyncio.create_task(request(second, lambda: asyncio.sleep(0, [])))))
    assert ["the store is down" in answer for answer in answers] == [True, True]
